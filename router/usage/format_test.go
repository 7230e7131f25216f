package usage

import (
	"archive/zip"
	"cmp"
	"io/fs"
	"log/slog"
	"maps"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestHistoryOfReleasedFormatsOpens(t *testing.T) {
	for _, format := range []string{"format-1", "format-2"} {
		t.Run(format, func(t *testing.T) {
			points := readFixturePoints(t, format)
			sum := &peerv1.Point{}
			unitsByMinute := map[int64]int64{}
			for _, point := range points {
				AddPoint(sum, point)
				unitsByMinute[point.AtMs] += sumUnits(point)
			}
			calls := map[string]int64{}
			for _, c := range sum.Calls {
				calls[method.HistoryName(method.MemoryStore, c.Method)] += c.Count
			}
			require.Positive(t, calls["HashMapSet"])
			require.Positive(t, calls["QueueAdd"])
			require.Equal(t, format == "format-1", sum.Data == nil)

			// These formats have no amounts by second, so a peak is that of a calendar minute.
			uses := summarizePoints(&peerv1.UsageQuery{ToMs: math.MaxInt64}, points, pb.Cause_UNIVERSE_UNITS)
			require.Equal(t, slices.Max(slices.Collect(maps.Values(unitsByMinute))), uses[0].Peak)
		})
	}
}

// readFixturePoints returns the points of all three nodes, in order of time.
func readFixturePoints(t *testing.T, format string) (points []*peerv1.Point) {
	nodes, err := zip.OpenReader("../../test/testdata/" + format + "/nodes.zip")
	require.NoError(t, err)
	defer nodes.Close()
	for _, node := range []string{"n1", "n2", "n3"} {
		saved, err := fs.Sub(nodes, node+"/usage")
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, saved))
		h, err := openHistory(vfs.Default, dir, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		require.NoError(t, h.scanPoints(t.Context(), liveSpace, 0, math.MaxInt64, math.MaxInt64, func(point *peerv1.Point) { points = append(points, point) }))
		require.NoError(t, h.db.Close())
	}
	slices.SortStableFunc(points, func(a, b *peerv1.Point) int { return cmp.Compare(a.AtMs, b.AtMs) })
	return points
}
