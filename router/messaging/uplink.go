package messaging

import (
	"context"
	"sync"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	// leaderPollInterval is how often each end of a link checks that the hub still leads its group.
	leaderPollInterval = 100 * time.Millisecond
	// Each end of a link sends at least every heartbeatInterval, and ends the link after linkTimeout of silence.
	heartbeatInterval = time.Second
	linkTimeout       = 4 * time.Second
)

// uplink keeps one local space linked to its hub, on whichever node that is.
type uplink struct {
	service *Service
	space   *localSpace
	changed concurrency.Signal
	// location is the hub's as of the start of the current link.
	location hubLocation
}

// run links the space until ctx ends. Whenever hubSearchTimeout passes without a link it fails the subscriptions,
// so that their clients try another node.
func (u *uplink) run(ctx context.Context) {
	routes, initialBackoff := u.service.cfg.Routes, concurrency.Backoff{Min: minBackoff, Max: maxBackoff}
	for backoff, unlinkedAt := initialBackoff, time.Now(); ; {
		u.space.beginLink()
		u.location = u.service.locateHub(u.space.id)
		wasLinked := true
		if term, ok := u.service.getLeaderTerm(u.location.group); ok {
			u.runLocalLink(ctx, term)
		} else {
			node, hint := routes.FindLeader(u.location.group), ""
			if wasLinked, hint = u.runRemoteLink(ctx, node); ctx.Err() == nil {
				routes.RecordMiss(u.location.group, node, hint)
			}
		}
		if wasLinked {
			backoff, unlinkedAt = initialBackoff, time.Now()
		} else if elapsed := time.Since(unlinkedAt); elapsed > hubSearchTimeout {
			u.space.failSubscriptions(newNoHubError(u.space.id, elapsed))
			unlinkedAt = time.Now()
		}
		if !concurrency.Sleep(ctx, backoff.NextDelay()) {
			return
		}
	}
}

// runLocalLink links the space to this node's hub, until the node's term as leader or ctx ends.
func (u *uplink) runLocalLink(ctx context.Context, term uint64) {
	link := u.service.hub.openLink(u.space.id, u.space.deliverEnvelope)
	defer link.close()
	u.space.flushChanges(link)
	for poll := time.Tick(leaderPollInterval); u.service.isStillHub(u.space.id, u.location, term); {
		select {
		case <-u.changed:
			u.space.flushChanges(link)
		case <-poll:
		case <-ctx.Done():
			return
		}
	}
}

// runRemoteLink links the space to node until that fails. It reports whether node served as the hub, and returns
// the hint of any redirect. It delivers nothing after it returns, so messages of two hubs never interleave.
func (u *uplink) runRemoteLink(ctx context.Context, node string) (wasLinked bool, hint string) {
	conn := u.service.getPeerConn(node)
	if conn == nil {
		return false, ""
	}
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(linkTimeout, cancel)
	defer silence.Stop()
	stream, err := peerv1.NewMessageHubClient(conn).Link(ctx)
	if err != nil {
		return false, ""
	}
	sender.Go(func() { u.sendChanges(ctx, stream, node, cancel) })
	for {
		response, err := stream.Recv()
		if err != nil || response.Redirect != nil {
			return wasLinked, response.GetRedirect().GetHint()
		}
		wasLinked = true
		silence.Reset(linkTimeout)
		u.space.handleResponse(response)
	}
}

// sendChanges sends counts and heartbeats to node. It calls cancel if this node knows of another hub.
func (u *uplink) sendChanges(ctx context.Context, stream peerv1.MessageHub_LinkClient, node string, cancel func()) {
	poll, heartbeat := time.Tick(leaderPollInterval), time.Tick(heartbeatInterval)
	for isDue := true; !isDue || stream.Send(u.space.takeChanges()) == nil; {
		select {
		case <-u.changed:
			isDue = true
		case <-heartbeat:
			isDue = true
		case <-poll:
			isDue = false
			if leader := u.service.getKnownLeader(u.location.group); leader != "" && leader != node || u.service.locateHub(u.space.id) != u.location {
				cancel()
			}
		case <-ctx.Done():
			return
		}
	}
}
