package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// reportTimeout bounds one attempt of a report, so that a paused node does not block it.
const reportTimeout = 5 * time.Second

// Report is the cluster's response to a player count.
type Report struct {
	// Users is the universe's concurrent users, this report included.
	Users int
	// LapsesAfter is how long the count is valid unless it is repeated.
	LapsesAfter time.Duration
}

const (
	// maxBudgetPlayers keeps a count that the cluster has not checked from overflowing a budget.
	maxBudgetPlayers = 1_000_000
	// maxFirstTimePlayers is the largest total that the cluster takes. Past it, every report would fail.
	maxFirstTimePlayers = 1_000_000_000
)

// firstTimeCounts counts first-time players. The client reports each server's total with a run id, and the cluster
// counts only an increase, so a report can be lost, late or repeated.
type firstTimeCounts struct {
	mu      sync.Mutex
	run     uint64
	totals  map[string]int64
	counted map[string]int64 // What the cluster has confirmed, which is resent for a restored cluster.
}

func (n *firstTimeCounts) getCounts(server string) (total, counted int64, run uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.totals[server], n.counted[server], n.run
}

func (n *firstTimeCounts) confirmCount(server string, counted int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if counted = min(counted, n.totals[server]); counted > n.counted[server] {
		n.counted[server] = counted
	}
}

// AddFirstTimePlayers notes that some players have joined the universe for the first time, which
// raises its storage limit. The server's next report that succeeds counts them, once.
func (c *Client) AddFirstTimePlayers(server string, players int) error {
	n := &c.firstTimePlayers
	n.mu.Lock()
	defer n.mu.Unlock()
	if maximum := maxFirstTimePlayers - n.totals[server]; players < 0 || int64(players) > maximum {
		return newErrorf(pb.Status_InvalidRequest, "players is %d, and must be from 0 to %d", players, maximum)
	}
	if n.totals == nil {
		n.run, n.totals, n.counted = rand.Uint64(), map[string]int64{}, map[string]int64{}
	}
	n.totals[server] += int64(players)
	return nil
}

// ReportPlayers gives the number of players on one game server, which raises the universe's quotas
// and this client's data-store budgets and messaging limits. Zero withdraws the server. It costs no units.
func (c *Client) ReportPlayers(ctx context.Context, server string, players int) (Report, error) {
	request := &pb.ReportPlayersRequest{Universe: c.cfg.Universe, Server: server, Players: int64(players)}
	request.FirstTimePlayers, request.CountedFirstTimePlayers, request.Run = c.firstTimePlayers.getCounts(server)
	report, err := c.reportWithRetries(ctx, request)
	if players >= 0 && !errors.Is(err, ErrInvalidRequest) { // The players are present even if the report failed.
		c.data.Limiter.SetPlayers(min(players, maxBudgetPlayers))
		c.messaging.setPlayers(min(players, maxBudgetPlayers))
	}
	return report, err
}

func (c *Client) reportWithRetries(ctx context.Context, request *pb.ReportPlayersRequest) (Report, error) {
	retries := newRetryState()
	for attempt := 0; ; attempt++ {
		if err := checkInterrupted(ctx, c.closing); err != nil {
			return Report{}, err
		}
		response, err := c.nodes.selectEndpoint(attempt).sendPlayerReport(ctx, request)
		if err == nil {
			c.firstTimePlayers.confirmCount(request.Server, response.CountedFirstTimePlayers)
			return Report{int(response.Users), time.Duration(response.LapsesAfterMs) * time.Millisecond}, nil
		}
		failure := pb.ErrorFrom(err)
		delay, ok := retries.nextDelay(c.cfg.RetryFor, 0)
		if (!ok || !failure.Retryable()) && checkInterrupted(ctx, c.closing) == nil {
			return Report{}, newError(failure)
		}
		sleepInterruptibly(ctx, c.closing, delay)
	}
}

func (e *endpoint) sendPlayerReport(ctx context.Context, request *pb.ReportPlayersRequest) (*pb.ReportPlayersResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if err := e.runHandshake(ctx); err != nil { // As before a stream: this must still be our cluster.
		return nil, err
	}
	return pb.NewControlClient(e.conn).ReportPlayers(ctx, request)
}

const (
	// playersPollInterval is how often KeepReportingPlayers reads the count.
	playersPollInterval = time.Second
	// withdrawTimeout bounds its last report. Without that, the count expires.
	withdrawTimeout = 3 * time.Second
)

// KeepReportingPlayers reports what players returns, within a second of each change and often enough
// not to expire, through any outage. When ctx ends, it withdraws the server and returns nil. It returns
// an error if the cluster rejects a report or the client is closed.
func (c *Client) KeepReportingPlayers(ctx context.Context, server string, players func() int) error {
	var reported int
	var reportedFirstTimeCount int64
	var due time.Time
	for ctx.Err() == nil {
		firstTimeCount, _, _ := c.firstTimePlayers.getCounts(server)
		if count := players(); count != reported || firstTimeCount != reportedFirstTimeCount || !time.Now().Before(due) || isClosed(c.closing) {
			report, err := c.ReportPlayers(ctx, server, count)
			if err != nil && ctx.Err() == nil && !errors.Is(err, ErrInternalError) {
				return err
			}
			reported, reportedFirstTimeCount, due = count, firstTimeCount, time.Now().Add(report.LapsesAfter/3)
		}
		sleepInterruptibly(ctx, c.closing, playersPollInterval)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	_, _ = c.ReportPlayers(ctx, server, 0)
	return nil
}
