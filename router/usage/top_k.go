package usage

import (
	"cmp"
	"hash/maphash"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
)

const (
	// TopCount is the number of keys, and of structures, that a point keeps by each measure.
	TopCount = 20

	bucketCount = 64
	bucketSize  = 2
)

type trafficStats struct{ units, throttled, reads, writes int64 }

func (h *trafficStats) addStats(other trafficStats) {
	h.units += other.units
	h.throttled += other.throttled
	h.reads += other.reads
	h.writes += other.writes
}

// topK finds the busiest names in fixed memory and constant time. Each name hashes to one bucket. A name that is
// not in its bucket decrements the votes of the slot with the fewest, and replaces that slot once votes < 0. So a
// name that is busier than the rest of its bucket stays, and its count is exact from its insertion on.
type topK struct {
	slots *[bucketCount][bucketSize]topKSlot
}

type topKSlot struct {
	hash      uint64
	votes     int64
	partition uint32
	kind      pb.Kind
	name, key string
	trafficStats
}

var seed = maphash.MakeSeed()

func (t *topK) addTraffic(c *limit.Charge, key string, h trafficStats) {
	if t.slots == nil {
		t.slots = new([bucketCount][bucketSize]topKSlot)
	}
	hash := maphash.String(seed, c.Name)*31 + maphash.String(seed, key) + uint64(c.Kind)
	bucket, votes := &t.slots[hash%bucketCount], h.units+h.throttled
	minimum := &bucket[0]
	for i := range bucket {
		s := &bucket[i]
		if s.hash == hash {
			s.votes += votes
			s.addStats(h)
			return
		}
		if s.votes < minimum.votes {
			minimum = s
		}
	}
	if minimum.votes -= votes; minimum.votes < 0 {
		*minimum = topKSlot{hash: hash, votes: votes, partition: c.Partition, kind: c.Kind, name: c.Name, key: key, trafficStats: h}
	}
}

func (t *topK) listTop() []*peerv1.Point_Traffic {
	if t.slots == nil {
		return nil
	}
	var all []*peerv1.Point_Traffic
	for _, bucket := range t.slots {
		for _, s := range bucket {
			if s.name == "" {
				continue
			}
			h := &peerv1.Point_Traffic{
				Kind: s.kind, Name: s.name, Key: s.key,
				Units: s.units, Throttled: s.throttled, Reads: s.reads, Writes: s.writes,
			}
			if !isSharded(s.kind) || s.key != "" {
				h.Partition = new(s.partition)
			}
			all = append(all, h)
		}
	}
	slices.SortFunc(all, func(a, b *peerv1.Point_Traffic) int {
		return cmp.Or(cmp.Compare(b.Units+b.Throttled, a.Units+a.Throttled), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
	})
	return trimTraffic(all, TopCount)
}
