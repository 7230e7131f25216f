package admin

import (
	"testing"

	"github.com/stretchr/testify/assert"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestBackupRejectsGroupUnderRepair(t *testing.T) {
	newLayout := func(epoch uint64, phase peerv1.Layout_Phase) *peerv1.Layout {
		return &peerv1.Layout{Coordinator: &peerv1.Layout_Group{}, MemoryGroups: []*peerv1.Layout_Group{{Id: "memory-0", Epoch: epoch, Phase: phase}}}
	}
	serving, repairing, repaired := newLayout(0, peerv1.Layout_SERVING), newLayout(1, peerv1.Layout_REPAIRING), newLayout(1, peerv1.Layout_SERVING)
	assert.NoError(t, requireNoRepair(repaired, repaired))
	assert.ErrorContains(t, requireNoRepair(repairing, repaired), "memory-0 is being re-formed")
	assert.ErrorContains(t, requireNoRepair(serving, repaired), "memory-0 is being re-formed")
}
