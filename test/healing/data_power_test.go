package healing

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/test/testutil"
)

// powerSupply is shared by the disks of all nodes. While it is write-locked, every fsync blocks.
type powerSupply struct {
	sync.RWMutex
	// skipsFsync has the logs of durable groups skip their fsyncs.
	skipsFsync atomic.Bool
}

type poweredDisk struct {
	vfs.FS
	power *powerSupply
}

func (d poweredDisk) wrapFile(name string, file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	isLog := strings.Contains(name, d.PathJoin("logs", "groups", "durable-"))
	return poweredFile{file, d.power, isLog}, nil
}

func (d poweredDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, category)
	return d.wrapFile(name, file, err)
}

func (d poweredDisk) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := d.FS.OpenReadWrite(name, category, options...)
	return d.wrapFile(name, file, err)
}

func (d poweredDisk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.ReuseForWrite(old, name, category)
	return d.wrapFile(name, file, err)
}

func (d poweredDisk) OpenDir(name string) (vfs.File, error) {
	file, err := d.FS.OpenDir(name)
	return d.wrapFile(name, file, err)
}

type poweredFile struct {
	vfs.File
	power        *powerSupply
	isDurableLog bool
}

func (f poweredFile) SyncData() error { return f.Sync() }

func (f poweredFile) Sync() error {
	if f.isDurableLog && f.power.skipsFsync.Load() {
		return nil
	}
	f.power.RLock()
	defer f.power.RUnlock()
	return f.File.Sync()
}

// writer increments one key. Invariant: acknowledged <= stored value <= acknowledged + 1.
type writer struct {
	write        func(ctx context.Context, key string, n int64) error
	read         func(ctx context.Context, key string) (int64, bool, error)
	acknowledged atomic.Int64
}

// newWriters returns several writers for each write method of a data store.
func newWriters(c *client.Client, round int) (writers []*writer) {
	const each = 3
	for i := range each {
		name := fmt.Sprint(round, "-", i)
		standard, ordered := client.NewDataStore[int64](c, name), client.NewOrderedDataStore(c, name)
		get := func(ctx context.Context, key string) (int64, bool, error) {
			return standard.Get(ctx, key, client.SkipCache)
		}
		getOrdered := func(ctx context.Context, key string) (int64, bool, error) {
			return ordered.Get(ctx, key, client.SkipCache)
		}
		writers = append(writers,
			&writer{read: get, write: func(ctx context.Context, key string, n int64) error { return discardResult(standard.Set(ctx, key, n)) }},
			&writer{read: get, write: func(ctx context.Context, key string, _ int64) error {
				return discardResult(standard.Increment(ctx, key, 1))
			}},
			&writer{read: get, write: func(ctx context.Context, key string, _ int64) error {
				_, _, err := standard.Update(ctx, key, func(old int64, _ bool) (int64, error) { return old + 1, nil })
				return err
			}},
			&writer{read: getOrdered, write: ordered.Set},
			&writer{read: getOrdered, write: func(ctx context.Context, key string, _ int64) error {
				return discardResult(ordered.Increment(ctx, key, 1))
			}},
		)
	}
	return writers
}

func discardResult[T any](_ T, err error) error { return err }

// powerLossFixture is a cluster whose nodes all lose power at one instant.
type powerLossFixture struct {
	*fixture
	*simulatedHosts
	power powerSupply
}

func startPowerLossFixture(t *testing.T) *powerLossFixture {
	b := &powerLossFixture{simulatedHosts: newSimulatedHosts()}
	b.fixture = startCluster(t, clustertest.Config{LimitsOff: true, DurableGroups: 2, Node: func(i int, cfg *cluster.Config) {
		b.configureNode(i, cfg)
		cfg.MemoryGroups, cfg.LogFS = 1, poweredDisk{cfg.LogFS, &b.power}
	}})
	return b
}

// cutPowerUnderLoad cuts the power under load, starts the nodes again, and returns how many acknowledged writes are lost.
// The disks keep unsyncedPercent of the bytes that were not fsynced.
func (b *powerLossFixture) cutPowerUnderLoad(round, unsyncedPercent int) (lost int64) {
	const writesBefore = 10
	c := b.dialClient()
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	writers := newWriters(c, round)
	var writing sync.WaitGroup
	for i, w := range writers {
		writing.Go(func() {
			for n := int64(1); w.write(ctx, strconv.Itoa(i), n) == nil; n++ {
				w.acknowledged.Store(n)
			}
			assert.Error(b, ctx.Err(), "a write failed while the power was on")
		})
	}
	for _, w := range writers {
		require.Eventually(b, func() bool { return w.acknowledged.Load() >= writesBefore }, testutil.Timeout, time.Millisecond)
	}

	// Every response counts until the writers have stopped, and by then nothing more has reached a disk.
	b.power.Lock()
	for node := range b.disks {
		b.disks[node] = b.cloneDisk(node, unsyncedPercent)
		b.bootCounts[node]++
	}
	cancel()
	writing.Wait()
	require.NoError(b, c.Close())
	b.power.Unlock()
	b.crashNodes(0, 1, 2)
	b.power.skipsFsync.Store(false)
	for node := range b.disks {
		b.Restart(node)
	}
	return b.countLostWrites(writers, newWriters(b.dialClient(), round))
}

func (b *powerLossFixture) countLostWrites(writers, readers []*writer) (lost int64) {
	for i, w := range writers {
		held, _, err := readers[i].read(b.Context(), strconv.Itoa(i))
		require.NoError(b, err)
		require.LessOrEqual(b, held, w.acknowledged.Load()+1, "writer %d had one write under way", i)
		lost += max(0, w.acknowledged.Load()-held)
	}
	return lost
}

func TestNoAcknowledgedDataStoreWriteIsLostWhenEveryNodeLosesPower(t *testing.T) {
	b := startPowerLossFixture(t)
	for round, unsyncedPercent := range []int{0, 50} {
		require.Zero(t, b.cutPowerUnderLoad(round, unsyncedPercent), "with %d%% of the unsynced bytes kept", unsyncedPercent)
		for _, loss := range b.waitUntilReplicated(3).Losses {
			require.Equal(t, "memory-0", loss.Group)
		}
	}
	b.mustRun("check")
}

func TestPowerLossFixtureDetectsMissingFsync(t *testing.T) {
	b := startPowerLossFixture(t)
	b.power.skipsFsync.Store(true)
	require.Positive(t, b.cutPowerUnderLoad(0, 0))
}
