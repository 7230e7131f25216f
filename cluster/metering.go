package cluster

import (
	"github.com/playshard/playshard/cluster/requestmeter"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// startRequestMeter starts to report request counts for Extended Services. Call it before serveClients, so
// that the last report follows the last call.
func (n *Node) startRequestMeter() {
	reporter := requestmeter.New(requestmeter.Config{
		TakeCounts:   n.router.TakeRequestCounts,
		FindUniverse: func(id int64) *pb.Universe { return n.directories.Latest().FindUniverse(id) },
		Coordinator:  peerv1.NewCoordinatorClient(n.recovery.Coordinator),
		Now:          n.clock.Now,
	})
	reporter.Register(n.peerServices)
	n.startTask(reporter.Run)
}
