package wire

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestFloorIsOneBelowOldestOpenWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ids WriteIDs
		var open []WriteID
		last := map[uint64]uint64{}
		checkBegin := func(id WriteID) {
			require.NotZero(t, id.Client)
			require.NotZero(t, id.Floor, "a floor of 0 gets less of the retry budget")
			last[id.Client] = max(last[id.Client], 1) + 1
			require.Equal(t, last[id.Client], id.Sequence)
			open = append(open, id)
			oldest := slices.IndexFunc(open, func(o WriteID) bool { return o.Client == id.Client })
			require.Equal(t, open[oldest].Sequence-1, id.Floor)
		}
		t.Repeat(map[string]func(*rapid.T){
			"begin":   func(t *rapid.T) { checkBegin(ids.Begin(rapid.IntRange(0, 2).Draw(t, "group"))) },
			"waiting": func(*rapid.T) { checkBegin(ids.BeginWaiting()) },
			"end": func(t *rapid.T) {
				if len(open) > 0 {
					i := rapid.IntRange(0, len(open)-1).Draw(t, "write")
					ids.End(open[i])
					open = slices.Delete(open, i, i+1)
				}
			},
		})
	})
}

func TestSlowWritesShareNoClientID(t *testing.T) {
	var ids WriteIDs
	waiting := ids.BeginWaiting()
	clients := map[uint64]bool{waiting.Client: true, ids.BeginWaiting().Client: true, ids.Begin(0).Client: true, ids.Begin(1).Client: true}
	assert.Len(t, clients, 4)

	ids.End(waiting)
	assert.Equal(t, waiting.Client, ids.BeginWaiting().Client, "a group keeps state for each id, so ids are used again")
}
