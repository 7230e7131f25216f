package api

import (
	"encoding/binary"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// feedPosition identifies the last change received from a feed.
type feedPosition struct{ feed, sequence uint64 }

const (
	positionBytes = 16
	// spansMarker begins the cursor of a whole hash map. In format 2 that had a position for each group, and began with 0.
	spansMarker = 1
)

func getFeedPosition(f *peerv1.Feed) feedPosition { return feedPosition{f.Id, f.Sequence} }

// appendTo puts the small number first, so that the text never looks like a flag.
func (p feedPosition) appendTo(b []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, p.sequence), p.feed)
}

func decodePosition(b []byte) feedPosition {
	return feedPosition{sequence: binary.BigEndian.Uint64(b), feed: binary.BigEndian.Uint64(b[positionBytes/2:])}
}

// span is the position of some of a whole hash map's partitions. Any other watch has one span, with no partitions.
// The slices never change.
type span struct {
	feedPosition
	partitions []uint32 // In order.
	encoded    []byte   // The number of runs of partitions, and each run's distance from the previous one and length.
}

func newSpan(position feedPosition, partitions []uint32) span {
	var runs []byte
	var runCount, end uint32
	for rest := partitions; len(rest) > 0; runCount++ {
		length := uint32(1)
		for int(length) < len(rest) && rest[length] == rest[0]+length {
			length++
		}
		runs = binary.AppendUvarint(binary.AppendUvarint(runs, uint64(rest[0]-end)), uint64(length))
		rest, end = rest[length:], rest[0]+length
	}
	return span{position, partitions, append(binary.AppendUvarint(nil, uint64(runCount)), runs...)}
}

// selectSpans returns the parts of spans that lie in partitions.
func selectSpans(spans []span, partitions []uint32) (selected []span) {
	for _, s := range spans {
		shared := slices.DeleteFunc(slices.Clone(s.partitions), func(partition uint32) bool {
			_, found := slices.BinarySearch(partitions, partition)
			return !found
		})
		if len(shared) > 0 {
			selected = append(selected, newSpan(s.feedPosition, shared))
		}
	}
	return selected
}

// advanceSpans updates one group's spans, in place, for the change at position. A group returns changes in order, so
// all spans up to it become one. After a gap, all do.
func advanceSpans(spans []span, position feedPosition, isGap bool) []span {
	if len(spans) == 1 {
		spans[0].feedPosition = position
		return spans
	}
	var partitions []uint32
	spans = slices.DeleteFunc(spans, func(s span) bool {
		isReached := isGap || s.sequence <= position.sequence
		if isReached {
			partitions = append(partitions, s.partitions...)
		}
		return isReached
	})
	slices.Sort(partitions)
	return append(spans, newSpan(position, partitions))
}

// encodeCursor returns the text of a watch's spans. Like a page token it needs no server state, any node can read it,
// and one from another watch is rejected. It names no group, so it stays valid when partitions move.
func encodeCursor(q pageQuery, subscriptions []*groupSubscription) string {
	if first := subscriptions[0]; first.partitions == nil {
		return q.encodeToken(first.delivered[0].appendTo(make([]byte, 0, positionBytes+digestBytes)))
	}
	position := append(make([]byte, 0, 2*positionBytes*len(subscriptions)+digestBytes), spansMarker)
	for _, subscription := range subscriptions {
		for _, s := range subscription.delivered {
			position = append(s.appendTo(position), s.encoded...)
		}
	}
	return q.encodeToken(position)
}

// parseCursor returns no spans for empty text. partitionCount is 0 unless the watch is of a whole hash map.
func parseCursor(q pageQuery, text string, partitionCount int) ([]span, *pb.Error) {
	if text == "" {
		return nil, nil
	}
	var spans []span
	switch position, ok := q.decodeToken(text); {
	case !ok || len(position) < positionBytes:
	case partitionCount == 0 && len(position) == positionBytes:
		spans = []span{{feedPosition: decodePosition(position)}}
	case partitionCount > 0 && position[0] == spansMarker:
		spans = decodeSpans(position[1:], partitionCount)
	case partitionCount > 0 && len(position)%positionBytes == 0: // No feed continues from it, so the watcher receives MISSED.
		partitions := make([]uint32, partitionCount)
		for i := range partitions {
			partitions[i] = uint32(i)
		}
		spans = []span{newSpan(feedPosition{}, partitions)}
	}
	if spans == nil {
		return nil, pb.Invalidf("the cursor is malformed, or comes from a watch of something else")
	}
	return spans, nil
}

// decodeSpans returns nil unless the spans have each of partitionCount partitions exactly once.
func decodeSpans(encoded []byte, partitionCount int) (spans []span) {
	isValid, isSeen := true, make([]bool, partitionCount)
	readNumber := func() int {
		n, length := binary.Uvarint(encoded)
		if isValid = isValid && length > 0 && n <= uint64(partitionCount); !isValid {
			return 0
		}
		encoded = encoded[length:]
		return int(n)
	}
	for isValid && len(encoded) > positionBytes {
		position, next := decodePosition(encoded), 0
		encoded = encoded[positionBytes:]
		var partitions []uint32
		for range readNumber() {
			next += readNumber()
			for range readNumber() {
				if next >= partitionCount || isSeen[next] {
					return nil
				}
				isSeen[next], partitions, next = true, append(partitions, uint32(next)), next+1
			}
		}
		spans = append(spans, newSpan(position, partitions))
	}
	if !isValid || len(encoded) > 0 || slices.Contains(isSeen, false) {
		return nil
	}
	return spans
}
