package allowance

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// faultInjector wraps the fixture for a round. It drops, delays and repeats ops, and between any two steps of the
// round runs random actions, including the round of another leader.
type faultInjector struct {
	*fixture
	t       *rapid.T
	delayed []func()
	depth   int
}

func (c *faultInjector) SetLedger(ledger *peerv1.Ledger) (*peerv1.Ledger, error) {
	c.maybeInterleave()
	logged, err := c.fixture.SetLedger(ledger)
	if c.drawFault("response lost") {
		return nil, pb.Unavailablef("leadership was lost")
	}
	return logged, err
}

func (c *faultInjector) SendToEach(_ context.Context, _ peerv1.Space, groups []int, makeOp func(int) *peerv1.Op) Usage {
	usage := Usage{}
	for _, group := range slices.Sorted(slices.Values(groups)) {
		op := makeOp(group)
		c.maybeInterleave()
		if op.Writes() {
			c.delayed = append(c.delayed, func() { c.runOp(group, op) })
		}
		if !c.drawFault("op delayed") {
			usage[group] = c.runOp(group, op).Bytes
		}
	}
	return usage
}

func (c *faultInjector) drawFault(what string) bool { return rapid.IntRange(0, 5).Draw(c.t, what) == 5 }

func (c *faultInjector) maybeInterleave() {
	if c.depth++; c.depth < 3 && rapid.Bool().Draw(c.t, "interrupt") {
		c.runRandomAction()
	}
	c.depth--
}

func (c *faultInjector) runRandomAction() {
	group, key := rapid.IntRange(0, groupCount-1).Draw(c.t, "group"), rapid.StringMatching("[a-c]").Draw(c.t, "key")
	switch rapid.SampledFrom([]string{"write", "write", "write", "deliver", "remove", "quota", "reconcile"}).Draw(c.t, "action") {
	case "write":
		size := rapid.Int64Range(2, 500).Draw(c.t, "size")
		if req := c.setAndCheckQuota(group, key, size); req != nil {
			c.runRound(&waiter{request: req, done: make(chan struct{})})
			c.setAndCheckQuota(group, key, size)
		}
	case "deliver":
		if len(c.delayed) > 0 {
			c.delayed[rapid.IntRange(0, len(c.delayed)-1).Draw(c.t, "op")]()
		}
	case "remove":
		c.removeItem(group, key)
	case "quota":
		c.setQuota(rapid.SampledFrom([]int64{1000, 300, 2000, 0}).Draw(c.t, "quota"))
	case "reconcile":
		c.runRound()
	}
	c.checkLedger()
}

func (c *faultInjector) runRound(waiters ...*waiter) {
	r := &round{Allocator: &Allocator{log: c, groups: c}, space: space, granted: map[int]int64{}}
	r.run(waiters, nil)
}

// setAndCheckQuota fails if a write grows past a quota that the ledger claims to follow.
func (c *faultInjector) setAndCheckQuota(group int, key string, size int64) *peerv1.AllowanceRequest {
	before := c.getUsage().Total()
	req := c.trySet(group, key, size)
	if after := c.getUsage().Total(); after > before && !isOvercommitted(c.getAccount()) {
		require.LessOrEqual(c.t, after, c.getAccount().QuotaBytes)
	}
	return req
}

// checkLedger fails if a group uses, or would accept, more than the ledger says.
func (c *faultInjector) checkLedger() {
	account := c.getAccount()
	for group, used := range c.getUsage() {
		require.LessOrEqual(c.t, used, account.HeldBytes[group])
		require.LessOrEqual(c.t, account.AllowanceBytes[group], account.HeldBytes[group])
		require.NotNil(c.t, c.trySet(group, "?", max(2, account.AllowanceBytes[group]-used+1)))
	}
}

func TestQuotaHoldsDuringFaultsAndIsExactAfterwards(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newFixture(t, 1000)
		c := &faultInjector{fixture: w, t: t}
		for range rapid.IntRange(10, 80).Draw(t, "steps") {
			c.runRandomAction()
		}

		allocator := New(w, w)
		defer allocator.Close()
		require.NoError(t, allocator.Reconcile(context.Background(), space))
		group, available := rapid.IntRange(0, groupCount-1).Draw(t, "last group"), w.getAccount().QuotaBytes-w.getUsage().Total()
		stored, err := w.writeItem(allocator, group, "z", max(2, available+1))
		require.NoError(t, err)
		require.False(t, stored)
		if available >= 2 {
			stored, err = w.writeItem(allocator, group, "z", available)
			require.NoError(t, err)
			require.True(t, stored)
		}
	})
}
