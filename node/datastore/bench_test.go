package datastore

import (
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const benchKeys, benchEntryOps = 1000, 100

func newBenchmarkOps(op *peerv1.Op) []*peerv1.Op {
	ops := make([]*peerv1.Op, benchKeys)
	for i := range ops {
		ops[i] = op.CloneVT()
		ops[i].Key = "player:" + strconv.Itoa(i)
	}
	return ops
}

func BenchmarkSet(b *testing.B) {
	g := newGroup(b)
	ops := newBenchmarkOps(g.withID(newSetOp("", newRandomValue(1024)), 0))
	b.ReportAllocs()
	for done := uint64(0); done < uint64(b.N); {
		entry, floor := g.db.NewIndexedBatch(), done
		_ = g.Advance(entry, g.clock) // Finish returns any error again.
		for range benchEntryOps {
			done++
			op := ops[done%benchKeys]
			op.Sequence, op.Floor = done, floor
			_, _ = g.Apply(entry, op)
		}
		require.NoError(b, g.Finish(entry))
		require.NoError(b, entry.Commit(pebble.NoSync))
		require.NoError(b, entry.Close())
	}
}

func BenchmarkGet(b *testing.B) {
	g, ops := newGroup(b), newBenchmarkOps(newGetOp(""))
	g.commitEntry(newBenchmarkOps(newSetOp("", newRandomValue(1024)))...)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if result, err := g.Read(g.db, ops[i%benchKeys], g.clock); err != nil || result.Code != codeOK {
			b.Fatal(result, err)
		}
	}
}
