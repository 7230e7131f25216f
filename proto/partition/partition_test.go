package partition_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Stored data depends on these values. They come from the reference C xxHash, not from Of.
func TestOfMatchesReferenceHashes(t *testing.T) {
	for _, c := range []struct {
		universe    int64
		scope       pb.Scope
		kind        pb.Kind
		name, key   string
		of64, ofMax uint32
	}{
		{1, pb.Scope_LIVE, pb.Kind_HASH_MAP, "inventory", "ana", 41, 1484479777},
		{1, pb.Scope_LIVE, pb.Kind_HASH_MAP, "inventorya", "na", 14, 1014680745},
		{1, pb.Scope_TEST, pb.Kind_HASH_MAP, "inventory", "ana", 4, 417095758},
		{2, pb.Scope_LIVE, pb.Kind_HASH_MAP, "inventory", "ana", 30, 588345001},
		{1, pb.Scope_LIVE, pb.Kind_SORTED_MAP, "leaderboard", "", 28, 244587370},
		{1, pb.Scope_LIVE, pb.Kind_QUEUE, "leaderboard", "", 18, 949127686},
		{math.MaxInt64, pb.Scope_TEST, pb.Kind_HASH_MAP, "é😀", "eu::7", 19, 82565651},
		{1, pb.Scope_LIVE, pb.Kind_HASH_MAP, strings.Repeat("n", 128), strings.Repeat("😀", 128), 40, 342769532},
	} {
		assert.Equal(t, c.of64, partition.Of(64, c.universe, c.scope, c.kind, c.name, c.key), "%+v", c)
		assert.Equal(t, c.ofMax, partition.Of(math.MaxInt32, c.universe, c.scope, c.kind, c.name, c.key), "%+v", c)
	}
}

func TestSinglePartitionStructuresIgnoreKey(t *testing.T) {
	for _, kind := range []pb.Kind{pb.Kind_SORTED_MAP, pb.Kind_QUEUE} {
		assert.Equal(t,
			partition.Of(math.MaxInt32, 1, pb.Scope_LIVE, kind, "board", ""),
			partition.Of(math.MaxInt32, 1, pb.Scope_LIVE, kind, "board", "ana"))
	}
}

func TestSimilarKeysSpreadEvenly(t *testing.T) {
	var counts [64]int
	for i := range 64_000 {
		counts[partition.Of(len(counts), 1, pb.Scope_LIVE, pb.Kind_HASH_MAP, "players", fmt.Sprint("player:", i))]++
	}
	for p, count := range counts {
		assert.InDelta(t, 1000, count, 150, "partition %d", p)
	}
}
