package game

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/playshard/playshard/client"
)

const (
	maxSessions = 1000
	maxNews     = 5
)

var errLeft = errors.New("the player has left")

// session is a player's connection to this server. It lasts while they are connected and the server holds
// their lock.
type session struct {
	*Server
	name, secret string
	lock         *client.Lock
	ctx          context.Context
	cancel       context.CancelCauseFunc
	notified     chan struct{}

	actionMu  sync.Mutex // Held for each action, and guards what follows.
	profile   Profile
	isRanked  bool
	waiting   *queuedTicket
	match     string // The id of the deal.
	lastMatch string
	news      []string
}

// serveSession acquires a player's lock, and sends them views until they leave or the lock is lost. match is
// the deal that they were in before a reload, if any.
func (s *Server) serveSession(ctx context.Context, name, match string, sendView func(View) error) error {
	if s.countPlayers() >= maxSessions {
		return ruleError("This server is full.")
	}
	lock, err := s.locks.TryAcquire(ctx, name)
	if errors.Is(err, client.ErrLocked) {
		return ruleError("That player is in the game, or was a moment ago.")
	} else if err != nil {
		return err
	}
	defer func() { s.logIfError(ctx, "releasing a profile", lock.Release(ctx)) }()

	p := &session{Server: s, name: name, secret: rand.Text(), lock: lock, notified: make(chan struct{}, 1)}
	p.ctx, p.cancel = context.WithCancelCause(lock.Context())
	defer p.cancel(errLeft)
	defer context.AfterFunc(ctx, func() { p.cancel(errLeft) })()
	if err := p.loadProfile(p.ctx); err != nil {
		return err
	}
	p.resumeMatch(match)
	p.register()
	defer p.unregister()
	return p.pushViews(sendView)
}

func (p *session) register() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions[p.secret] = p
	delete(p.dropped, p.name)
}

func (p *session) unregister() {
	p.cancel(errLeft)
	p.mu.Lock()
	delete(p.sessions, p.secret)
	if !errors.Is(context.Cause(p.ctx), errLeft) {
		p.dropped[p.name] = time.Now()
	}
	p.mu.Unlock()

	p.actionMu.Lock()
	defer p.actionMu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	p.logIfError(ctx, "leaving the queue", p.leaveQueue(ctx))
}

func (p *session) pushViews(sendView func(View) error) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		if err := sendView(p.finishPendingWork(p.ctx)); err != nil {
			return err
		}
		select {
		case <-p.notified:
		case <-tick.C:
		case <-p.ctx.Done():
			return context.Cause(p.ctx)
		}
	}
}

// finishPendingWork completes unfinished actions, whether this server or a crashed one began them, so there is
// no separate recovery code. It makes no call if nothing is pending.
func (p *session) finishPendingWork(ctx context.Context) View {
	p.actionMu.Lock()
	defer p.actionMu.Unlock()
	for _, stake := range p.profile.Stakes {
		p.logIfError(ctx, "collecting a stake", p.collectStake(ctx, stake))
	}
	p.logIfError(ctx, "using the chest", p.finishTransfer(ctx))
	p.logIfError(ctx, "resolving match offers", p.resolveMatchOffers(ctx))
	p.logIfError(ctx, "queueing", p.ensureTicketQueued(ctx))
	p.logIfError(ctx, "entering the leaderboard", p.ensureRanked(ctx))
	return p.buildView()
}

func (p *session) notify() {
	select {
	case p.notified <- struct{}{}:
	default:
	}
}

func (p *session) addNews(news string) {
	p.news = append([]string{news}, p.news[:min(len(p.news), maxNews-1)]...)
}
