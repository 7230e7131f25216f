package client_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func testDataRejections(g *dataFixture) {
	c := g.newServerClient()
	s := client.NewDataStore[int](c, "s")
	must(s.Set(g.ctx, "k", 1))
	g.deleteStore(c, "s")
	err := getError(s.Set(g.ctx, "k", 2))
	g.assertError(err, 502, "RequestRejected", "DatastoreDeleted")
	assert.Regexp(g, `^502: RequestRejected \(DatastoreDeleted\): .`, err.Error())
	assert.NotErrorIs(g, err, client.ErrOutcomeUnknown)
	assert.ErrorIs(g, getLookupError(s.Get(g.ctx, "k")), client.ErrDatastoreDeleted, "a failed write evicts its key")

	lost := dialCluster(g, g.cluster, func(cfg *client.Config) { cfg.Universe = 404 })
	g.assertError(getLookupError(client.NewDataStore[int](lost, "s").Get(g.ctx, "k")), 502, "RequestRejected", "InvalidUniverse")

	require.NoError(g, c.Close())
	err = getLookupError(s.Get(g.ctx, "k"))
	g.assertError(err, 401, "DataModelNoAccess", "")
	assert.ErrorIs(g, err, client.ErrClosed)
}

func testDataRouting(g *dataFixture) {
	c := g.newServerClient()
	// A reply names a leader only if its call was forwarded. The first ones are, until every node's handshake is done.
	require.Eventually(g, func() bool {
		for i := range 20 {
			name := fmt.Sprint(i)
			for _, call := range []*pb.DataCall{
				{Request: &pb.DataCall_Get{Get: &pb.GetEntryRequest{Universe: g.universe, Store: "s", Key: name}}},
				{Request: &pb.DataCall_OrderedList{OrderedList: &pb.ListOrderedRequest{Universe: g.universe, Store: name, Count: 1}}},
			} {
				if must(c.Do(g.ctx, &pb.Call{Request: &pb.Call_Data{Data: call}})).Leader != "" {
					return false
				}
			}
		}
		return true
	}, testTimeout, 10*pollInterval)
}

func testLostDataResponses(g *dataFixture) {
	proxy := startProxy(g.T, g.cluster, 0, "")
	c := g.newServerClient(withAddrs(proxy.addr))
	s := client.NewDataStore[int](c, "s")

	var replyCount atomic.Int64
	proxy.setReplyHook(func(*pb.Reply) proxyAction {
		if replyCount.Add(1)%2 == 1 {
			return actionResetStream
		}
		return actionForward
	})
	assert.EqualValues(g, 1, must(s.Increment(g.ctx, "k", 1)).Value)
	assert.Equal(g, 2, mustFind(s.Update(g.ctx, "k", addOne)))
	assert.Equal(g, 2, mustFind(s.Remove(g.ctx, "k")).Value)
	assert.EqualValues(g, 1, must(client.NewOrderedDataStore(c, "s").Increment(g.ctx, "k", 1)))
	assert.Equal(g, 98, c.GetRequestBudgetForRequestType(client.StandardWrite), "a further copy is free")

	ctx, cancel := context.WithCancel(g.ctx)
	proxy.setReplyHook(func(*pb.Reply) proxyAction {
		cancel()
		return actionDrop
	})
	err := getError(s.Set(ctx, "k", 7))
	assert.ErrorIs(g, err, context.Canceled)
	assert.ErrorIs(g, err, client.ErrOutcomeUnknown)

	proxy.setReplyHook(func(*pb.Reply) proxyAction { return actionResetStream })
	err = getError(client.NewDataStore[int](g.newServerClient(withAddrs(proxy.addr), withRetryFor(-1)), "s").Set(g.ctx, "other", 1))
	g.assertError(err, 502, "RequestRejected", "InternalServerError")
	assert.ErrorIs(g, err, client.ErrOutcomeUnknown)

	proxy.setReplyHook(func(*pb.Reply) proxyAction { return actionForward })
	assert.Equal(g, 7, mustFind(s.Get(g.ctx, "k")), "the cache does not hide what became of the write")

	for code, response := range map[int]*pb.DataReply{504: {}, 503: {Response: &pb.DataReply_Entry{Entry: &pb.EntryResponse{}}}} {
		proxy.setReplyHook(func(r *pb.Reply) proxyAction {
			r.Response = &pb.Reply_Data{Data: response}
			return actionForward
		})
		err = getError(s.Set(g.ctx, "k", 8))
		g.assertError(err, code, "InternalError", "")
		assert.ErrorIs(g, err, client.ErrOutcomeUnknown)
	}
}

func testFirstTimePlayers(g *dataFixture) {
	lifetimeUsers := func() int64 {
		return must(g.control.GetUniverse(g.ctx, &pb.GetUniverseRequest{Universe: g.universe})).LifetimeUsers
	}
	before, c := lifetimeUsers(), g.newServerClient()
	require.NoError(g, c.AddFirstTimePlayers("eu-1", 2))
	assert.ErrorIs(g, c.AddFirstTimePlayers("eu-1", -1), client.ErrInvalidRequest)
	assert.ErrorIs(g, getError(c.ReportPlayers(g.ctx, "eu-1", -1)), client.ErrInvalidRequest)
	for _, server := range []string{"eu-1", "eu-1", "eu-2"} {
		must(c.ReportPlayers(g.ctx, server, 5))
	}

	restarted := g.newServerClient()
	ctx, stop := context.WithCancel(g.ctx)
	require.NoError(g, restarted.KeepReportingPlayers(ctx, "eu-1", func() int {
		stop()
		check(restarted.AddFirstTimePlayers("eu-1", 1)) // The withdrawal carries it.
		return 5
	}))
	require.Eventually(g, func() bool { return lifetimeUsers() >= before+3 }, testTimeout, pollInterval)
	assert.Equal(g, before+3, lifetimeUsers())

	// A restore, too, creates the universe afresh with its count.
	must(g.control.DeleteUniverse(g.ctx, &pb.DeleteUniverseRequest{Universe: g.universe}))
	require.Eventually(g, func() bool {
		return getError(g.control.CreateUniverse(g.ctx, &pb.CreateUniverseRequest{Universe: g.universe, LifetimeUsers: 50})) == nil
	}, testTimeout, pollInterval)
	check(c.AddFirstTimePlayers("eu-1", 1))
	must(c.ReportPlayers(g.ctx, "eu-1", 5))
	assert.EqualValues(g, 51, lifetimeUsers())
}
