package game

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/playshard/playshard/client"
)

// mirror is this server's copy of the open deals. It may be stale, so every write checks the stored deal
// again.
type mirror struct {
	mu    sync.Mutex
	deals map[string]Deal
}

// watchDeals keeps the mirror current, for 1 unit a change however many players look at it.
func (s *Server) watchDeals(ctx context.Context) error {
	watch, err := s.deals.Watch(ctx)
	if err != nil {
		return err
	}
	defer watch.Close()
	if err := s.reloadDeals(ctx); err != nil { // After Watch, so that no change falls in between.
		return err
	}
	for {
		change, err := watch.Next()
		if err != nil {
			return err
		}
		if change.Type == client.ChangeMissed || change.Type == client.ChangeFlushed {
			return nil // The next run starts afresh.
		}
		s.mirror.applyChange(change)
		s.notifyDealPlayers(change.Value)
	}
}

func (s *Server) reloadDeals(ctx context.Context) error {
	deals := map[string]Deal{}
	for item, err := range s.deals.All(ctx, client.Range{}) {
		if err != nil {
			return err
		}
		deals[item.Key] = item.Value
	}
	s.mirror.mu.Lock()
	defer s.mirror.mu.Unlock()
	s.mirror.deals = deals
	return nil
}

func (s *Server) notifyDealPlayers(deal Deal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.sessions {
		if deal.Auction != nil || deal.hasPlayer(p.name) {
			p.notify()
		}
	}
}

func (m *mirror) applyChange(change client.Change[Deal]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if change.Type == client.ChangeSet {
		m.deals[change.Key] = change.Value
	} else {
		delete(m.deals, change.Key)
	}
}

func (m *mirror) getDeal(id string) (Deal, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	deal, found := m.deals[id]
	return deal, found
}

// filterDeals returns the deals that satisfy predicate, in order of deadline.
func (m *mirror) filterDeals(predicate func(Deal) bool) []Deal {
	m.mu.Lock()
	defer m.mu.Unlock()
	var deals []Deal
	for _, deal := range m.deals {
		if predicate(deal) {
			deals = append(deals, deal)
		}
	}
	slices.SortFunc(deals, func(a, b Deal) int { return cmp.Or(a.Ends.Compare(b.Ends), cmp.Compare(a.ID, b.ID)) })
	return deals
}
