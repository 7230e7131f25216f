package dedup

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const budgetBytes = 1 << 20

func newTestTable() *Table[string] {
	table := NewTable(func(result *string) (int64, *string) { return 0, result })
	return &table
}

// tryWrite reports whether the table admitted op.
func tryWrite(table *Table[string], op *peerv1.Op) bool {
	slot, rejection := table.Admit(op)
	if rejection == nil && slot.GetEarlierResult() == nil {
		slot.StoreResult("result")
	}
	return rejection == nil
}

// fillWithSessions writes under new client ids until one is rejected, and returns the number admitted.
func fillWithSessions(table *Table[string], universe int64) (sessionCount uint64) {
	for sessionCount < budgetBytes && tryWrite(table, &peerv1.Op{Universe: universe, Client: sessionCount + 1, Sequence: 1, RetryBudgetBytes: budgetBytes}) {
		sessionCount++
	}
	return sessionCount
}

func TestSessionsOfOneUniverseLeaveCapacityForOthers(t *testing.T) {
	table := newTestTable()
	sessionCount := fillWithSessions(table, 1)
	require.InDelta(t, 0.7*budgetBytes, table.Bytes(), 0.05*budgetBytes)
	require.Equal(t, int(sessionCount), table.byID.Len(), "a rejected write leaves no session")
	for universe := int64(2); universe <= 5; universe++ {
		require.Greater(t, fillWithSessions(table, universe), uint64(300))
	}
	require.Less(t, table.Bytes(), int64(budgetBytes+4*guaranteedBytes))
}

func TestAcknowledgingClientIsAdmittedWhenOthersAreRejected(t *testing.T) {
	table := newTestTable()
	fillWithSessions(table, 1)
	for sequence := uint64(2); sequence < 10_000; sequence++ {
		require.True(t, tryWrite(table, &peerv1.Op{Universe: 1, Client: 1 << 40, Sequence: sequence, Floor: sequence - 1, RetryBudgetBytes: budgetBytes}))
	}
}

func TestRaisingFloorEndsRejection(t *testing.T) {
	table, op := newTestTable(), &peerv1.Op{Client: 1, Sequence: 2, Floor: 1, RetryBudgetBytes: budgetBytes}
	for tryWrite(table, op) {
		op.Sequence++
		require.Less(t, table.Bytes(), int64(budgetBytes))
	}
	op.Floor = op.Sequence - 1
	require.True(t, tryWrite(table, op))
	require.Less(t, table.Bytes(), int64(1000))
}

func TestWriteWithoutBudgetIsNeverRejected(t *testing.T) {
	table := newTestTable()
	sessionCount := fillWithSessions(table, 1)
	require.True(t, tryWrite(table, &peerv1.Op{Universe: 1, Client: sessionCount + 1, Sequence: 1}), "logs of formats 1 and 2 have no budget")
}

func TestFewSessionsKeepSpareCapacity(t *testing.T) {
	const burstLength = 100
	table := newTestTable()
	for client := range uint64(3 * maxOversized) {
		for sequence := range uint64(burstLength) {
			tryWrite(table, &peerv1.Op{Client: client + 1, Sequence: sequence + 1})
		}
		for sequence := uint64(burstLength + 1); sequence <= burstLength+2; sequence++ {
			tryWrite(table, &peerv1.Op{Client: client + 1, Sequence: sequence, Floor: sequence - 1})
		}
	}
	oversizedCount := 0
	for entry := range table.All() {
		if entry.hasSpareCapacity() {
			oversizedCount++
		}
	}
	require.Equal(t, maxOversized, oversizedCount)
}
