//go:build faults && linux

package fault

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/hosts"
	"github.com/playshard/playshard/test/faults/traffic"
)

const (
	// A round lasts between these once all its faults have started: sometimes less than an election, and mostly more.
	minHoldTime, maxHoldTime = 200 * time.Millisecond, 2 * time.Second
	// maxStagger separates the starts of a round's faults, and their ends.
	maxStagger = 400 * time.Millisecond
)

// Injector injects faults into a cluster that is under traffic.
type Injector struct {
	T       testing.TB
	Cluster *hosts.Cluster
	Traffic *traffic.Traffic
	Random  *rand.Rand

	mover mover
	// MoveKills counts the nodes killed at breakpoints, by the name of the fault.
	MoveKills map[string]int
}

// roundState is what the faults of a round share.
type roundState struct {
	*Injector
	status *pb.ClusterStatus // From before the first fault.
	// claimed has the nodes whose process or disk some fault controls.
	claimed []*hosts.Node
	// isDisrupted is set once a fault that is not mild has started.
	isDisrupted bool
}

// injection is one fault of a round. Its prepare and inject functions set the callbacks, which may be nil.
type injection struct {
	*roundState
	Fault
	node *hosts.Node // For prepare to pass to inject.

	// verify runs once all the faults have started, if all the others are mild.
	verify func()
	// undo ends the fault without waiting for the cluster, since others may still be in force.
	undo func()
	// poll runs repeatedly while the round waits for the cluster to be healthy.
	poll func()
	// finish runs once it is healthy.
	finish func()
}

// RunRound starts the faults one after another, keeps them all in force, and ends them in a random
// order. It returns once the cluster is healthy, and every series has had a write acknowledged.
func (injector *Injector) RunRound(round Round) {
	state := &roundState{Injector: injector}
	var injections []*injection
	for _, f := range round {
		injections = append(injections, &injection{roundState: state, Fault: f})
	}
	// A replica that has lost data must not be lost while another is still being filled.
	losesData := slices.ContainsFunc(round, func(f Fault) bool { return f.hasTrait(losesData) })
	if losesData {
		state.WaitUntilBalanced()
	}
	for _, in := range injections {
		if in.prepare != nil {
			in.prepare(in)
		}
	}
	state.status = state.Cluster.WaitUntilHealthy()
	state.startFaults(injections)
	if !round[len(round)-1].hasTrait(needsQuorum) {
		time.Sleep(state.drawDuration(minHoldTime, maxHoldTime))
	}
	state.endFaults(injections)
	state.waitForRecovery(injections, losesData)
}

func (s *roundState) startFaults(injections []*injection) {
	for i, in := range injections {
		if i > 0 {
			time.Sleep(s.drawDuration(0, maxStagger))
		}
		in.inject(in)
		s.isDisrupted = s.isDisrupted || !in.hasTrait(isMild)
	}
	for _, in := range injections {
		if in.verify != nil && !slices.ContainsFunc(injections, func(other *injection) bool { return other != in && !other.hasTrait(isMild) }) {
			in.verify()
		}
	}
}

func (s *roundState) endFaults(injections []*injection) {
	for i, in := range shuffleList(s.Random, injections) {
		if in.undo == nil {
			continue
		}
		if i > 0 {
			time.Sleep(s.drawDuration(0, maxStagger))
		}
		s.Cluster.Logf("end %s", in.Name)
		in.undo()
	}
}

func (s *roundState) waitForRecovery(injections []*injection, needsBalance bool) {
	hasProgressed := s.Traffic.TrackProgress(1)
	waitUntil := func(check func() (*pb.ClusterStatus, error)) {
		s.Cluster.WaitUntil("recovery", func() error {
			for _, in := range injections {
				if in.poll != nil {
					in.poll()
				}
			}
			if !hasProgressed() {
				return errNoProgress
			}
			_, err := check()
			return err
		})
	}
	waitUntil(s.Cluster.CheckHealth)
	if needsBalance {
		resumeMoves := s.SuspendMoves()
		waitUntil(s.Cluster.CheckBalance)
		resumeMoves()
	}
	for _, in := range slices.Backward(injections) { // A drained node is removed last.
		if in.finish != nil {
			in.finish()
		}
	}
}

var errNoProgress = errors.New("a series has had too few writes acknowledged")

// WaitForProgress waits until every series has had a write acknowledged.
func (injector *Injector) WaitForProgress() {
	injector.T.Helper()
	injector.waitForWrites(1)
}

// waitForWrites waits until every series has had minWriteCount writes acknowledged.
func (injector *Injector) waitForWrites(minWriteCount int64) {
	injector.T.Helper()
	hasProgressed := injector.Traffic.TrackProgress(minWriteCount)
	injector.Cluster.WaitUntil("the traffic", func() error {
		if !hasProgressed() {
			return errNoProgress
		}
		return nil
	})
}

// pickGroup returns a random group with the fault's groupPrefix. Without one it may be the coordinator.
func (in *injection) pickGroup(status *pb.ClusterStatus) *pb.ClusterStatus_Group {
	groups := slices.DeleteFunc(slices.Clone(status.Groups), func(g *pb.ClusterStatus_Group) bool { return !strings.HasPrefix(g.Id, in.groupPrefix) })
	return groups[in.Random.IntN(len(groups))]
}

// pickLeader returns the node that led a random group before the round. If that is claimed, it returns
// one that is not, and which may lead by now.
func (in *injection) pickLeader() *hosts.Node {
	if leader := in.Cluster.GetNode(in.pickGroup(in.status).Leader); !slices.Contains(in.claimed, leader) {
		return leader
	}
	return in.pickNodeExcept(in.claimed...)
}

func (in *injection) claimLeader() *hosts.Node {
	n := in.pickLeader()
	in.claimed = append(in.claimed, n)
	return n
}

func (s *roundState) pickNodeExcept(excluded ...*hosts.Node) *hosts.Node {
	nodes := s.Cluster.GetNodesExcept(excluded...)
	return nodes[s.Random.IntN(len(nodes))]
}

func (s *roundState) drawDuration(low, high time.Duration) time.Duration {
	return low + time.Duration(s.Random.Int64N(int64(high-low)))
}
