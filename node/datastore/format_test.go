package datastore

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Replicas of different releases must write the same keys, and each must read what the last one left. So a
// difference here requires a new formatVersion and a migration, never for a new file alone.
func TestStoredFormatIsStable(t *testing.T) {
	g := newGroup(t)
	long := `"` + strings.Repeat("x", maxInlineBytes) + `"`
	g.commitEntry(
		withData(newSetOp("k", "1"), &peerv1.DataOp{UserIds: []int64{9, -1}, Metadata: `{"a":1}`}),
		newStoreOp(peerv1.DataOp_SNAPSHOT), newStoreOp(peerv1.DataOp_HOLD_VERSIONS), g.withID(newRemoveOp("k"), 1),
		withData(newEntryOp(peerv1.DataOp_SET, "long"), &peerv1.DataOp{PackedValue: append([]byte{plainCodec}, long...), ValueBytes: int64(len(long))}),
		g.withID(newOrderedOp(peerv1.DataOp_SET, "k", -2), chunkLength+1),
		withStore("a\x00b", newSharedStoreOp(peerv1.DataOp_DELETE_STORE)), newRestoreOp(peerv1.Verb_BEGIN_RESTORE),
	)
	var actual strings.Builder
	stored := g.dumpKeys(allKeys)
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		fmt.Fprintf(&actual, "%+q\n\t%d bytes: %.128x\n", key, len(stored[key]), stored[key])
	}
	expected, err := os.ReadFile("testdata/format1.txt")
	require.NoError(t, err)
	require.Equal(t, strings.Fields(string(expected)), strings.Fields(actual.String()))
}
