package load

import (
	"context"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	preloadCallers = 256
	// A preload that spends less than this share of every limit is lost in a run's own noise.
	negligibleShare = 0.01
)

// preload writes the items that the source reads, and returns their number. A scratch universe
// counts none of it. A real one does, so there preload waits for the window to empty again.
func preload(ctx context.Context, cfg *Config, u *testUniverse) (int64, error) {
	preloader, ok := u.running.Source.(game.Preloader)
	if !ok {
		return 0, nil
	}
	client, err := driver.NewClient(ctx, cfg.Target, u.universe.Id)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	var itemCount int64
	limits := u.universe.Limits()
	tightest, budgets := min(limits.GetPartitionUnits(), u.universe.GetLive().GetRequestUnits()), limits.DataBudgets(u.universe.ConcurrentUsers)
	if err := writeAll(ctx, client, func(yield func(*pb.Call) bool) {
		for write := range preloader.Preload(u.universe.Id, u.running.Population.PeakPlayers(), false) {
			if itemCount++; itemCount == 1 {
				cfg.Progress.Printf("Loading the items to be read.")
			}
			if data := write.GetData(); data != nil {
				tightest = min(tightest, budgets[method.OfData(data).Budget])
			}
			if !yield(write) {
				return
			}
		}
	}); err != nil {
		return 0, fmt.Errorf("loading the items to be read: %w", err)
	}
	if u.isScratch || u.universe.LimitsOff || float64(itemCount) <= negligibleShare*float64(tightest) {
		return itemCount, nil
	}
	cfg.Progress.Printf("Waiting a minute, until those writes have left universe %d's windows.", u.universe.Id)
	if !concurrency.Sleep(ctx, peerv1.LimitWindow+time.Second) {
		return 0, context.Cause(ctx)
	}
	return itemCount, nil
}

// writeAll stops at the first rejection. To wait out a limit would starve a real game for longer.
func writeAll(ctx context.Context, d driver.Driver, calls iter.Seq[*pb.Call]) error {
	callers, ctx := errgroup.WithContext(ctx)
	callers.SetLimit(preloadCallers)
	for call := range calls {
		callers.Go(func() error {
			_, err := d.Do(ctx, call)
			return err
		})
		if ctx.Err() != nil {
			_ = callers.Wait() // Its error, if it has one, is ctx's cause.
			return context.Cause(ctx)
		}
	}
	return callers.Wait()
}
