package game

import (
	"context"
	"errors"
	"time"

	"github.com/playshard/playshard/client"
)

// settleGracePeriod is how long past its deadline only its host settles a deal.
const settleGracePeriod = 3 * time.Second

// Deal is a match or an auction: something that players on any server put stakes into. It lives in a
// sorted map while it is open, and its last state becomes its result.
type Deal struct {
	ID string `json:"id"`
	// Host is the server that should settle the deal. Other servers may too, after settleGracePeriod.
	Host   string    `json:"host,omitempty"`
	Ends   time.Time `json:"ends,omitzero"`
	Closed bool      `json:"closed,omitempty"`

	Match   *Match   `json:"match,omitempty"`
	Auction *Auction `json:"auction,omitempty"`
}

func (s *Server) newDeal(duration time.Duration) Deal {
	return Deal{ID: newID(), Host: s.cfg.Name, Ends: time.Now().Add(duration).Truncate(time.Millisecond)}
}

func (d Deal) sortKey() client.SortKey { return client.Number(float64(d.Ends.UnixMilli())) }

func (s *Server) openDeal(ctx context.Context, deal Deal) error {
	_, err := s.deals.Set(ctx, deal.ID, deal, deal.sortKey())
	return err
}

const errDealClosed = ruleError("Too late: that is over.")

// updateOpenDeal changes a deal that is still open. Of two servers that try at once, one sees the other's change.
func (s *Server) updateOpenDeal(ctx context.Context, id string, change func(*Deal) error) (Deal, error) {
	item, _, err := s.deals.Update(ctx, id, func(old client.Item[Deal], found bool) (Deal, client.SortKey, error) {
		if !found || old.Value.Closed {
			return old.Value, old.SortKey, errDealClosed
		}
		err := change(&old.Value)
		return old.Value, old.SortKey, err
	})
	return item.Value, err
}

// settleDeal ends a deal in three steps: close, record, remove. Any server may run it, any number of
// times, and alongside others.
func (s *Server) settleDeal(ctx context.Context, id string) error {
	deal := Deal{ID: id} // If it was never opened, or has been lost, this result returns every stake.
	_, _, err := s.deals.Update(ctx, id, func(old client.Item[Deal], found bool) (Deal, client.SortKey, error) {
		if !found {
			return deal, old.SortKey, client.ErrCancel
		}
		deal = old.Value
		deal.Closed = true
		return deal, old.SortKey, nil
	})
	if err != nil {
		return err
	}
	s.cfg.Log.Debug("closed", "deal", deal)
	return s.recordResult(ctx, deal)
}

// recordResult makes a closed deal the result, unless there is one. It removes the deal last, so that another
// server repeats these steps after a crash.
func (s *Server) recordResult(ctx context.Context, deal Deal) error {
	created, err := s.results.Create(ctx, deal.ID, deal, client.Metadata{"settledBy": s.cfg.Name})
	if err != nil {
		return err
	}
	s.cfg.Log.Debug("recorded", "deal", deal)
	result := deal
	if !created && deal.isPlayedMatch() { // The first result may differ, if `deals` was flushed.
		if result, _, err = s.results.Get(ctx, deal.ID, client.SkipCache); err != nil {
			return err
		}
	}
	if err := s.publishMatchStandings(ctx, result); err != nil {
		return err
	}
	return s.deals.Remove(ctx, deal.ID)
}

// settleOverdueDeals settles this server's deals on time, and those of any other that has not.
func (s *Server) settleOverdueDeals(ctx context.Context) error {
	var errs []error
	for _, deal := range s.mirror.filterDeals(func(d Deal) bool {
		late := time.Since(d.Ends)
		return late > settleGracePeriod || (late > 0 && d.Host == s.cfg.Name)
	}) {
		errs = append(errs, s.settleDeal(ctx, deal.ID))
	}
	return errors.Join(errs...)
}
