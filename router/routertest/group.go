package routertest

import (
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/memstore"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Group is a routing.Group that applies each Op to a memstore at once.
type Group struct {
	// Failures are the results of the next Ops. INTERRUPTED applies its Op, and the other codes do not.
	Failures []peerv1.Code
	// SubmitCount counts the calls of Submit.
	SubmitCount int

	clock *clustertime.Clock
	store *memstore.Store
}

func newGroup(clock *clustertime.Clock) *Group {
	g := &Group{clock: clock, store: memstore.New()}
	g.applyOp(&peerv1.Op{Verb: peerv1.Verb_GRANT, Universe: Universe, Generation: 1, AllowanceBytes: 1 << 30})
	return g
}

// Submit implements routing.Group.
func (g *Group) Submit(op *peerv1.Op, done func(*peerv1.Result)) {
	g.SubmitCount++
	if len(g.Failures) == 0 {
		done(g.applyOp(op))
		return
	}
	code := g.Failures[0]
	if g.Failures = g.Failures[1:]; code == peerv1.Code_INTERRUPTED {
		g.applyOp(op)
	}
	done(&peerv1.Result{Code: code})
}

func (g *Group) applyOp(op *peerv1.Op) *peerv1.Result {
	nowMs := g.clock.Now().UnixMilli()
	g.store.Advance(nowMs)
	if op.Writes() {
		return g.store.Apply(op)
	}
	return g.store.Read(op, nowMs)
}

// GetAll implements routing.Group.
func (g *Group) GetAll(ops []*peerv1.Op, into []*peerv1.GetResultBuffer) bool {
	return g.store.GetAll(ops, into, g.clock.Now().UnixMilli())
}

// Leader implements routing.Group.
func (*Group) Leader() string { return Node }

// Leading implements routing.Group.
func (*Group) Leading() (term uint64, ok bool) { return 1, true }
