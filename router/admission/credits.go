package admission

import (
	"hash/maphash"
	"sync"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// creditLifetime is the least time that a credit lasts. Credits of cancelled attempts are never spent,
// and must not accumulate into a burst of free writes.
const creditLifetime = 30 * time.Second

// maxCredits bounds the keys of a generation, to about 20 MB. Past it, a commit is billed as a plain write.
const maxCredits = 1 << 19

// credits counts the reads that have paid for a write: an Update's for its commit, and a queue's for its abandon.
// Without them a caller could write for free. A write whose credit has expired, or was held by an earlier leader,
// is billed as a plain write.
type credits struct {
	mu           sync.Mutex
	newer, older map[uint64]int
	rotatedAt    time.Time // When the newer generation began.
}

var creditSeed = maphash.MakeSeed()

func hashCreditKey(op *peerv1.Op) uint64 {
	type item struct {
		space     peerv1.Space
		kind      pb.Kind
		name, key string
	}
	return maphash.Comparable(creditSeed, item{op.Space(), op.Kind, op.Name, op.Key})
}

func (c *credits) grantCredit(op *peerv1.Op, now time.Time) {
	key := hashCreditKey(op)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rotateGenerations(now)
	if len(c.newer) < maxCredits {
		c.newer[key]++
	}
}

func (c *credits) rotateGenerations(now time.Time) {
	age := now.Sub(c.rotatedAt)
	if age < creditLifetime {
		return
	}
	c.older, c.newer, c.rotatedAt = c.newer, map[uint64]int{}, now
	if age >= 2*creditLifetime {
		c.older = nil
	}
}

func (c *credits) spendCredit(op *peerv1.Op, now time.Time) bool {
	key := hashCreditKey(op)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rotateGenerations(now)
	for _, generation := range [...]map[uint64]int{c.older, c.newer} {
		if n := generation[key]; n > 1 {
			generation[key]--
			return true
		} else if n == 1 {
			delete(generation, key)
			return true
		}
	}
	return false
}
