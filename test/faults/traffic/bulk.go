package traffic

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
)

var padding = strings.Repeat("x", 90)

// Bulk is a hash map of many items of about 100 bytes, for load too heavy to record. Each item has
// one writer, which knows its expected value.
type Bulk struct {
	items       *client.HashMap[string]
	callerCount int
	writeCounts []int // How often each item was written.
	callCount   atomic.Int64
}

// NewBulk divides itemCount items among callerCount callers.
func NewBulk(c *client.Client, itemCount, callerCount int) *Bulk {
	return &Bulk{items: client.NewHashMap[string](c, "bulk"), callerCount: callerCount, writeCounts: make([]int, itemCount)}
}

// GetCallCount returns how many calls have returned.
func (b *Bulk) GetCallCount() int64 { return b.callCount.Load() }

// WriteItems writeCounts every item once.
func (b *Bulk) WriteItems(ctx context.Context) error { return b.forEachItem(ctx, b.writeItem, nil) }

// Verify reads every item, and requires that it holds its last write.
func (b *Bulk) Verify(ctx context.Context) error { return b.forEachItem(ctx, b.verifyItem, nil) }

// Rewrite verifies and overwrites items as fast as it can until stop is closed, or a call fails.
func (b *Bulk) Rewrite(ctx context.Context, stop <-chan struct{}) error {
	verifyAndWrite := func(ctx context.Context, i int) error {
		if err := b.verifyItem(ctx, i); err != nil {
			return err
		}
		return b.writeItem(ctx, i)
	}
	for !isClosed(stop) {
		if err := b.forEachItem(ctx, verifyAndWrite, stop); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bulk) forEachItem(ctx context.Context, visit func(context.Context, int) error, stop <-chan struct{}) error {
	var callers errgroup.Group
	for first := range b.callerCount {
		callers.Go(func() error {
			for i := first; i < len(b.writeCounts) && !isClosed(stop); i += b.callerCount {
				if err := visit(ctx, i); err != nil {
					return fmt.Errorf("item %d: %w", i, err)
				}
			}
			return nil
		})
	}
	return callers.Wait()
}

func (b *Bulk) writeItem(ctx context.Context, i int) error {
	b.writeCounts[i]++
	_, err := b.items.Set(ctx, strconv.Itoa(i), b.getExpectedValue(i))
	b.callCount.Add(1)
	return err
}

func (b *Bulk) verifyItem(ctx context.Context, i int) error {
	value, _, err := b.items.Get(ctx, strconv.Itoa(i))
	b.callCount.Add(1)
	if err == nil && value != b.getExpectedValue(i) {
		return fmt.Errorf("value is %q, expected %q", value, b.getExpectedValue(i))
	}
	return err
}

func (b *Bulk) getExpectedValue(i int) string {
	return strconv.Itoa(i) + "/" + strconv.Itoa(b.writeCounts[i]) + padding
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
