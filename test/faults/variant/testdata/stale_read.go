package storegroup

import (
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// ReadStale is a bug: a replica that knows no leader serves reads from its own state.
func (g *Group) ReadStale(op *peerv1.Op) *peerv1.Result {
	if op.Writes() || op.Verb == peerv1.Verb_WAIT_FOR_ITEMS || g.Leader() != "" {
		return nil
	}
	if disk, ok := g.store.(*diskMachine); ok {
		return g.readDisk(disk.store, &pendingRead{task: task{op: op}, nowMs: time.Now().UnixMilli()})
	}
	if result := g.machine.read(op, time.Now().UnixMilli()); result.Code != peerv1.Code_SWEEPING {
		return result
	}
	return nil
}
