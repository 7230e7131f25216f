package launcher

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/router/routing"
)

// repairGuard wraps a recovered group that may hold items that were flushed. Callers must neither read
// those items nor write what a repeated flush would erase, so they wait as they do for an election.
//
// The group is a named field, so that a method added to routing.Group does not compile until the guard
// implements it.
type repairGuard struct{ group routing.Group }

// Submit passes only the verbs that the coordinator needs for the repair.
func (g repairGuard) Submit(op *peerv1.Op, done func(*peerv1.Result)) {
	switch op.Verb {
	case peerv1.Verb_FLUSH, peerv1.Verb_RECALL, peerv1.Verb_GRANT, peerv1.Verb_USAGE, peerv1.Verb_OWNERSHIP:
		g.group.Submit(op, done)
	case peerv1.Verb_MOVE:
		// The source of a committed move is repaired only after its target is activated, and two groups may each be
		// the other's target.
		if action := op.Move.GetAction(); action == peerv1.MoveStep_SET_OWNERSHIP || action == peerv1.MoveStep_ACTIVATE {
			g.group.Submit(op, done)
			return
		}
		fallthrough
	default:
		done(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
	}
}

// GetAll serves nothing, which sends each get through Submit.
func (repairGuard) GetAll([]*peerv1.Op, []*peerv1.GetResultBuffer) bool { return false }

func (g repairGuard) Leader() string { return g.group.Leader() }

func (g repairGuard) Leading() (term uint64, ok bool) { return g.group.Leading() }
