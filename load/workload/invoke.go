package workload

import (
	"maps"
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// runningCall is a call in one run.
type runningCall struct {
	*compiledCall
	run  *run
	site *game.CallSite
	free []*invocation

	cacheExpiry  map[cacheKey]time.Duration
	pruneCacheAt int // The size of cacheExpiry at which expired entries are deleted.
}

type cacheKey struct {
	server int
	target target
}

// invocation is a call in flight. It is reused, so that a call builds no message.
type invocation struct {
	call    *runningCall
	server  *game.Server
	request *request
	// commit is the set of an update.
	commit    *request
	transform func(*pb.Reply) *pb.Call
	onDone    func(*pb.Reply)
}

// invoke makes the call for the player in slot, or for that player's server.
func (c *runningCall) invoke(slot int) {
	r, g := c.run, c.run.game
	if g.IsStopped() {
		return
	}
	server, player := r.getServerIndex(slot), 0
	if c.shardSource == playerIndex { // Otherwise no pattern has the player, whose id costs a cache miss.
		player = r.getPlayerID(slot)
	}
	t := c.drawTarget(g.Random, player, server)
	for shard := range c.countRepeats() {
		if c.AllShards {
			t[shardIndex] = shard
		}
		if c.Cache == 0 || !c.checkCache(server, t) {
			c.send(r.getServer(server), t)
		}
	}
	if r.startedCalls++; r.startedCalls == r.maxCalls {
		g.Stop()
	}
}

// checkCache reports whether the server has a fresh result for t. If not, it has one from now on.
func (c *runningCall) checkCache(server int, t target) bool {
	key, now := cacheKey{server, t}, c.run.game.Now()
	if now < c.cacheExpiry[key] {
		return true
	}
	if c.cacheExpiry == nil {
		c.cacheExpiry = map[cacheKey]time.Duration{}
	}
	if len(c.cacheExpiry) > c.pruneCacheAt {
		maps.DeleteFunc(c.cacheExpiry, func(_ cacheKey, expiry time.Duration) bool { return expiry <= now })
		c.pruneCacheAt = 2*len(c.cacheExpiry) + 1024
	}
	c.cacheExpiry[key] = now + c.Cache
	return false
}

func (c *runningCall) send(server *game.Server, t target) {
	if c.Method.IsMessaging() {
		c.sendMessagingCall(server, t)
		return
	}
	var i *invocation
	if last := len(c.free) - 1; last >= 0 {
		i, c.free = c.free[last], c.free[:last]
	} else {
		i = c.newInvocation()
	}
	score := c.run.game.Random.Float64()
	i.server = server
	i.request.setTarget(c.compiledCall, t, score, &c.run.texts)
	if i.commit != nil {
		i.commit.setTarget(c.compiledCall, t, score, &c.run.texts)
	}
	if c.handleField != "" || c.Method.API == method.QueueAbandon {
		c.run.fillHandle(c.compiledCall, i.request)
	}
	server.Start(game.Call{Site: c.site, Request: i.request.call, Transform: i.transform, Direct: c.run.direct, Done: i.onDone})
}

func (c *runningCall) newInvocation() *invocation {
	universe := c.run.game.Universe
	i := &invocation{call: c, request: newRequest(c.Method.API, c.Call, universe, c.getValue())}
	if c.Method.Read != nil {
		i.commit, i.request = i.request, newRequest(c.Method.Read, c.Call, universe, "")
		i.transform = func(*pb.Reply) *pb.Call { return i.commit.call }
	}
	i.onDone = i.handleReply
	return i
}

func (i *invocation) handleReply(reply *pb.Reply) {
	c := i.call
	if reply.GetError() == nil {
		for _, field := range c.savedFields {
			c.run.saveHandle(field, i.request, reply)
		}
	}
	if readID := reply.GetRead().GetReadId(); readID != "" && c.removesBatch {
		remove := &pb.DiscardRequest{Universe: c.run.game.Universe, Name: *i.request.structure, ReadId: readID}
		i.server.Start(game.Call{Site: c.site, Request: method.QueueRemove.Wrap(remove), Done: func(*pb.Reply) {}})
	}
	if reply.GetError().GetCause() != pb.Cause_UNAVAILABLE { // Otherwise a driver may still hold the request.
		c.free = append(c.free, i)
	}
}
