// Package dircache holds a node's copy of the directory, which has the cluster's layout, universes and API keys.
//
// Requests use the latest directory that the node has received. Replicas follow the latest one that it has
// saved, so that a restart never undoes what the node has reported. Invariant: Saved().Version <= Latest().Version.
package dircache

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Cache is safe for concurrent use. The directories that it returns must not be modified.
type Cache struct {
	save func(*peerv1.Directory) error

	updateMu    sync.Mutex // Held during Update.
	subscribers []func(previous, latest *peerv1.Directory)

	latest, saved atomic.Pointer[peerv1.Directory]
	saves         concurrency.Broadcast
	syncedAt      atomic.Pointer[time.Time]
	hasSynced     atomic.Bool
}

// New returns a cache that holds initial, which is on disk already. save must fsync.
func New(initial *peerv1.Directory, save func(*peerv1.Directory) error) *Cache {
	c := &Cache{save: save}
	c.latest.Store(initial)
	c.saved.Store(initial)
	c.syncedAt.Store(new(time.Now()))
	return c
}

// Latest returns the directory with the highest version.
func (c *Cache) Latest() *peerv1.Directory { return c.latest.Load() }

// Layout returns the layout of Latest.
func (c *Cache) Layout() *peerv1.Layout { return c.Latest().Layout }

// SavedDirectory returns the directory that is on disk.
func (c *Cache) SavedDirectory() *peerv1.Directory { return c.saved.Load() }

// NextSave returns a channel that is closed when Saved has changed and the subscribers have run.
func (c *Cache) NextSave() <-chan struct{} { return c.saves.Next() }

// Subscribe makes Update call onChange whenever Latest changes. Subscribers run one at a time, in the order
// in which they subscribed.
func (c *Cache) Subscribe(onChange func(previous, latest *peerv1.Directory)) {
	c.updateMu.Lock()
	defer c.updateMu.Unlock()
	c.subscribers = append(c.subscribers, onChange)
}

// Update applies and then saves directory, unless it is nil or not newer than Saved. Calls to a partition that has
// moved therefore wait for no fsync, and a revoked key stops working even if saving fails. The next Update tries to
// save again.
func (c *Cache) Update(directory *peerv1.Directory) error {
	c.updateMu.Lock()
	defer c.updateMu.Unlock()
	if directory.GetVersion() <= c.SavedDirectory().Version {
		return nil
	}
	if previous := c.Latest(); directory.Version > previous.Version {
		c.latest.Store(directory)
		for _, onChange := range c.subscribers {
			onChange(previous, directory)
		}
	}
	if err := c.save(directory); err != nil {
		return err
	}
	c.saved.Store(directory)
	c.saves.Notify()
	return nil
}

// RecordSync records that the node has just served a Sync call, which the coordinator's leader sends regularly.
func (c *Cache) RecordSync() {
	c.hasSynced.Store(true)
	c.syncedAt.Store(new(time.Now()))
}

// HasSynced reports whether RecordSync has been called.
func (c *Cache) HasSynced() bool { return c.hasSynced.Load() }

// TimeSinceSync returns the time since the last RecordSync, or since New if there was none.
func (c *Cache) TimeSinceSync() time.Duration { return time.Since(*c.syncedAt.Load()) }
