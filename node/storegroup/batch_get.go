package storegroup

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// GetAll serves GETs together under the lease: it fills in each one's item, or leaves it empty if
// there is none. If it reports false, the items mean nothing, and the Ops must go through Submit.
func (g *Group) GetAll(ops []*peerv1.Op, into []*peerv1.GetResultBuffer) bool {
	lease, ok := g.Lease()
	return ok && g.machine != nil && g.machine.getAll(ops, into, g.readStamp().NowMs) && lease.Valid()
}

func (m *memoryMachine) getAll(ops []*peerv1.Op, into []*peerv1.GetResultBuffer, nowMs int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.GetAll(ops, into, nowMs)
}
