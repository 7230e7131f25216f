package coordinator

import (
	"crypto/rand"
	"time"

	"github.com/playshard/playshard/cluster/coordinator/planner"
	"github.com/playshard/playshard/node/replica"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// GroupID is the id of the coordinator's raft group.
const GroupID = "coordinator"

// NewInitialDirectory returns the directory of a new cluster, whose ids are random.
func NewInitialDirectory(initialMembers []replica.ID, shape planner.Shape, adminKey string) *peerv1.Directory {
	var nodes []*peerv1.Layout_Node
	for _, initialMember := range initialMembers {
		nodes = append(nodes, &peerv1.Layout_Node{Name: initialMember.Node, Incarnation: initialMember.Incarnation})
	}
	admin := newStoredKey(&pb.ApiKey{Name: "admin", Admin: true, CreatedAtMs: time.Now().UnixMilli()}, adminKey)
	return &peerv1.Directory{Version: 1, Layout: planner.NewInitialLayout(rand.Text(), GroupID, nodes, shape), Keys: []*peerv1.StoredKey{admin}}
}
