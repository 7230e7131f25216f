package api

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCursorKeepsEachPartitionsPosition(t *testing.T) {
	q := pageQuery("query")
	spans := []span{newSpan(feedPosition{7, 100}, []uint32{0, 1, 4}), newSpan(feedPosition{8, 50}, []uint32{2}), newSpan(feedPosition{9, 60}, []uint32{3, 5})}
	text := encodeCursor(q, []*groupSubscription{{partitions: []uint32{0, 1, 2, 4}, delivered: spans[:2]}, {delivered: spans[2:]}})
	parsed, err := parseCursor(q, text, 6)
	require.Nil(t, err)
	require.Equal(t, spans, parsed)
	for _, partitionCount := range []int{0, 5, 7} {
		_, err := parseCursor(q, text, partitionCount)
		require.NotNil(t, err, "partitionCount %d", partitionCount)
	}

	merged := advanceSpans(parsed, feedPosition{7, 70}, false)
	require.Equal(t, []span{spans[0], newSpan(feedPosition{7, 70}, []uint32{2, 3, 5})}, merged)
}

func TestHashMapCursorOfFormat2IsAPositionInNoFeed(t *testing.T) {
	q := pageQuery("query")
	spans, err := parseCursor(q, q.encodeToken(feedPosition{7, 1}.appendTo(feedPosition{8, 2}.appendTo(nil))), 2)
	require.Nil(t, err)
	require.Equal(t, []span{newSpan(feedPosition{}, []uint32{0, 1})}, spans)
}
