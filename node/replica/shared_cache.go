package replica

import (
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/memlimit"
)

// sharedCache is the one block cache of a host's states on disk, so that further durable replicas take no memory
// from the memory stores. It exists while a state is open.
type sharedCache struct {
	mu             sync.Mutex
	cache          *pebble.Cache
	stateCount     int
	releaseAccount func()
}

// acquireCache returns the cache, and the part of it that one more state may size its memtables by.
func (c *sharedCache) acquireCache(account *memlimit.Account) (cache *pebble.Cache, shareBytes int64, release func()) {
	const maxShares = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stateCount++; c.stateCount == 1 {
		var cacheBytes int64
		cacheBytes, c.releaseAccount = account.ReserveCache()
		c.cache = pebble.NewCache(cacheBytes)
	}
	return c.cache, c.cache.MaxSize() / int64(min(c.stateCount, maxShares)), sync.OnceFunc(c.releaseCache)
}

func (c *sharedCache) releaseCache() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stateCount--; c.stateCount == 0 {
		c.cache.Unref() // Each open database has its own reference.
		c.releaseAccount()
	}
}
