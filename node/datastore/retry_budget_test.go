package datastore

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestRetryBudgetRejectsSameWritesAfterRestart(t *testing.T) {
	g := newGroup(t)
	ops := make([]*peerv1.Op, 1000)
	for i := range ops {
		ops[i] = g.withID(newIncrementOp("n", 1), 1)
		ops[i].Client, ops[i].RetryBudgetBytes = uint64(i+1), 1
	}
	results := g.commitEntry(ops...)
	first, rejection := results[0], results[len(results)-1]
	require.Equal(t, peerv1.Code_OK, first.Code)
	require.True(t, rejection.Error.Retryable(), rejection)

	value := g.requireCode(codeOK, newGetOp("n")).Entry.Value
	g.reloadStore()
	requireProtoEqual(t, first, g.runOp(ops[0]))
	requireProtoEqual(t, rejection, g.runOp(ops[len(ops)-1]))
	require.Equal(t, value, g.requireCode(codeOK, newGetOp("n")).Entry.Value)
}
