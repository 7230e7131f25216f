package storegroup

import (
	"context"
	"time"

	"github.com/playshard/playshard/node/feed"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func isWatchVerb(verb peerv1.Verb) bool {
	return verb == peerv1.Verb_WATCH || verb == peerv1.Verb_WAIT_FOR_CHANGES || verb == peerv1.Verb_CHANGES
}

// submitWatch sends a WATCH through the log. Changes come from the hub, without the store and its lock.
func (g *Group) submitWatch(t task) {
	if t.op.Verb == peerv1.Verb_WATCH {
		feed.AssignID(t.op)
		g.batches.enqueueOrReject(t)
	} else {
		g.machine.hub.Serve(t.op, t.done)
	}
}

func (g *Group) serveFeeds(ctx context.Context) {
	rounds := time.NewTicker(feed.PollInterval)
	defer rounds.Stop()
	g.machine.hub.Run(ctx, g, rounds.C)
}
