// Package clocksync compares a node's clocks with those of the other members, and feeds the samples to
// clustertime.Clock, which derives the cluster time from a majority of them.
package clocksync

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// checkInterval is how often a node looks for a step of its own wall clock.
	checkInterval = 250 * time.Millisecond
	// roundInterval is how often it reads the other members' clocks. For stepWindow after a step
	// of its own it reads them at every check, since theirs may be about to follow.
	roundInterval = time.Second
	stepWindow    = 3 * time.Second
	readTimeout   = time.Second
	// tieBreakDelay is how long a starting node waits for a majority of clocks that agree.
	tieBreakDelay = 2 * time.Second
	// saveInterval is how often the cluster time is saved, apart from after each step.
	saveInterval = 10 * time.Minute
)

// LocalClock is a node's clock, with the cluster time that its previous process saved.
type LocalClock struct {
	*clustertime.Clock
	// SavedUs is clustertime.Reading.SavedUs.
	SavedUs int64
}

func (c LocalClock) takeReading() clustertime.Reading {
	reading := c.Reading()
	reading.SavedUs = c.SavedUs
	return reading
}

// EncodeReading returns the response to a peer's ReadClock call.
func (c LocalClock) EncodeReading() *peerv1.ClockReading {
	r := c.takeReading()
	return &peerv1.ClockReading{WallUs: r.WallUs, ClusterUs: r.ClusterUs, IsSet: r.IsSet, SavedUs: r.SavedUs}
}

// Synchronizer keeps a node's cluster time synchronized with the members' wall clocks. Its methods must
// not run concurrently.
type Synchronizer struct {
	Node          string
	Clock         LocalClock
	Layout        func() *peerv1.Layout
	ReadPeerClock func(ctx context.Context, node string) (*peerv1.ClockReading, error)
	SaveTime      func(time.Time) error
	Logger        *slog.Logger

	// These are monotonic. waitingSince is when a tie could first have been broken.
	waitingSince, roundAt, steppedAt time.Time
	savedAt                          time.Time // In cluster time.
	isSkewed                         bool
}

// Run runs rounds until ctx ends.
func (s *Synchronizer) Run(ctx context.Context) {
	for clock := s.Clock; concurrency.Sleep(ctx, checkInterval); {
		if clock.HasWallStepped() {
			s.steppedAt = time.Now()
		}
		if !clock.IsSet() || time.Since(s.roundAt) >= roundInterval || time.Since(s.steppedAt) < stepWindow {
			s.RunRound(ctx)
		}
	}
}

// RunRound samples the clock of every member once, and updates the cluster time.
func (s *Synchronizer) RunRound(ctx context.Context) {
	s.roundAt = time.Now()
	clock, logger, layout := s.Clock, s.Logger, s.Layout()
	peers := s.listPeers(layout)
	round := clustertime.Round{Peers: s.samplePeers(ctx, peers), MemberCount: len(peers) + 1}
	round.Own = clock.Measure(clock.takeReading)

	// A node that reaches no peer has no entry to timestamp, unless it is the coordinator's only voter.
	if len(round.Peers) == 0 && !isOnlyVoter(layout.Coordinator, s.Node) {
		s.waitingSince = time.Time{}
	} else if s.waitingSince.IsZero() {
		s.waitingSince = time.Now()
	}
	round.MayBreakTie = len(round.Peers) == len(peers) || !s.waitingSince.IsZero() && time.Since(s.waitingSince) >= tieBreakDelay

	if step := clock.Update(round); round.Own.IsSet && clustertime.IsSkewed(step) {
		logger.Warn("the cluster time has stepped, along with a majority of the wall clocks", "step", step.Round(time.Millisecond))
	}
	s.logSkew()
	s.saveTime()
}

// listPeers returns the other live members. Until the clock is set it adds the coordinator's dead ones: one of
// them may have returned and made the quorum, and only an entry with a timestamp can record that it is live.
func (s *Synchronizer) listPeers(layout *peerv1.Layout) []string {
	names := slices.Clone(layout.Nodes)
	if !s.Clock.IsSet() {
		names = append(names, layout.Coordinator.Nodes()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == s.Node })
}

func isOnlyVoter(group *peerv1.Layout_Group, node string) bool {
	return !slices.ContainsFunc(group.Replicas, func(r *peerv1.Layout_Replica) bool { return r.Node != node && r.Role == peerv1.Layout_VOTER })
}

func (s *Synchronizer) samplePeers(ctx context.Context, peers []string) (samples []clustertime.Sample) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, peer := range peers {
		wg.Go(func() {
			if sample, err := s.samplePeer(ctx, peer); err == nil {
				mu.Lock()
				defer mu.Unlock()
				samples = append(samples, sample)
			}
		})
	}
	wg.Wait()
	return samples
}

func (s *Synchronizer) samplePeer(ctx context.Context, peer string) (sample clustertime.Sample, err error) {
	sample = s.Clock.Measure(func() clustertime.Reading {
		var reply *peerv1.ClockReading
		reply, err = s.ReadPeerClock(ctx, peer)
		return clustertime.Reading{WallUs: reply.GetWallUs(), ClusterUs: reply.GetClusterUs(), IsSet: reply.GetIsSet(), SavedUs: reply.GetSavedUs()}
	})
	return sample, err
}

func (s *Synchronizer) logSkew() {
	offset, wasSkewed := s.Clock.WallOffset(), s.isSkewed
	switch s.isSkewed = clustertime.IsSkewed(offset); {
	case s.isSkewed && !wasSkewed:
		s.Logger.Warn("this node's wall clock is too far from the cluster time, so the node leads no group; correct the clock",
			"name", s.Node, "offset", offset.Round(time.Millisecond), "limit", clustertime.MaxSkew)
	case wasSkewed && !s.isSkewed:
		s.Logger.Info("this node's wall clock agrees with the cluster time again", "name", s.Node)
	}
}

func (s *Synchronizer) saveTime() {
	now := s.Clock.Now()
	if age := now.Sub(s.savedAt); !s.Clock.IsSet() || -clustertime.MaxSkew < age && age < saveInterval {
		return
	}
	s.savedAt = now
	if err := s.SaveTime(now); err != nil {
		s.Logger.Warn("cannot save the cluster time", "error", err)
	}
}
