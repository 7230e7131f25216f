// Package datacall orders the steps of a game server's data-store call: the cache, the budgets and queues, the
// request, and an update's retries.
//
// A Call is a state machine that does no I/O and never waits. Each of its methods returns the Step that the
// caller must take next. The Go client takes those steps on the calling goroutine, and the game servers of a
// load test take them as events.
package datacall

import (
	"cmp"
	"time"

	"github.com/playshard/playshard/internal/cache"
	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Server is what one game server keeps between calls. It is safe for concurrent use.
type Server struct {
	Limiter *ratelimit.Limiter

	cache *cache.Cache[cacheKey, *pb.DataReply]
	now   func() time.Time
}

type cacheKey struct {
	pb.DataTarget
	allScopes bool
}

// NewServer returns a server with an empty cache, and budgets that have their opening balances.
func NewServer(cfg ratelimit.Config) *Server {
	return &Server{
		Limiter: ratelimit.New(cfg), cache: cache.New[cacheKey, *pb.DataReply](cache.DefaultLifetime, cache.DefaultMaxBytes), now: cfg.Now,
	}
}

// Step is what the caller must do next.
type Step int

const (
	// Admit means: submit Call.Admission to the Limiter, and pass its decision to HandleAdmission.
	Admit Step = iota
	// Send means: send Call.Request, and pass the outcome to HandleReply.
	Send
	// Transform means: build an update's set from Call.Reply, and pass it to Commit. To cancel, call Close.
	Transform
	// Backoff means: wait for GetBackoff, and call Retry.
	Backoff
	// Done means that the call has ended, with the last error passed in or else with Call.Reply. Call Close.
	Done
)

// Options modify a call.
type Options struct {
	// IsUpdate makes the request, which must be a get, the read of an update.
	IsUpdate bool
	// SkipCache makes a get reach the cluster, whatever is cached.
	SkipCache bool
	// AllScopes selects the separate cache of the handles on all scopes.
	AllScopes bool
}

// Call is one call in progress. An update is one call, however many attempts it makes.
type Call struct {
	// Request is the current request: the first one, or the set of an update. Admission describes it.
	Request   *pb.DataCall
	Admission ratelimit.Request
	// Reply is the latest reply. It may be in the cache, so it must not be changed.
	Reply *pb.DataReply
	// ConflictCount is the number of an update's attempts that lost to another write.
	ConflictCount int

	server       *Server
	options      Options
	firstRequest *pb.DataCall
	holdsClaim   bool
	sentSequence cache.Sequence
}

// Begin starts a call, and discards the state of any earlier one.
func (c *Call) Begin(server *Server, request *pb.DataCall, options Options) Step {
	*c = Call{server: server, options: options, firstRequest: request}
	step := c.prepareRequest(request)
	if !options.SkipCache && c.isCacheable() {
		var isCached bool
		if c.Reply, isCached = server.cache.Get(c.getCacheKey(), server.now()); isCached {
			return Done
		}
	}
	return step
}

// prepareRequest claims the key for a write, and for the whole of an update, so that one server's updates of a
// key spend no budget on conflicts with each other.
func (c *Call) prepareRequest(request *pb.DataCall) Step {
	access := ratelimit.Read
	if c.holdsClaim {
		access = ratelimit.Claimed
	} else if c.options.IsUpdate || method.OfData(request).Writes {
		access = ratelimit.Claim
	}
	c.Request, c.Admission = request, ratelimit.NewRequest(request, access)
	if c.Admission.Bucket == 0 { // No server budget covers the method.
		return Send
	}
	return Admit
}

// isCacheable reports whether the call only reads the latest version of one key.
func (c *Call) isCacheable() bool {
	get := c.Request.GetGet()
	return !c.options.IsUpdate && (c.Request.GetOrderedGet() != nil || get != nil && get.Version == "" && get.AtMs == nil)
}

func (c *Call) getCacheKey() cacheKey { return cacheKey{c.Admission.DataTarget, c.options.AllScopes} }

// HandleAdmission takes the limiter's decision.
func (c *Call) HandleAdmission(rejection error) Step {
	if rejection == nil {
		c.holdsClaim, c.sentSequence = c.Admission.Access != ratelimit.Read, c.server.cache.NextSequence()
		return Send
	}
	if method.OfData(c.Request).Writes {
		c.server.cache.Invalidate(c.getCacheKey(), c.server.now())
	}
	return Done
}

// HandleReply takes the cluster's reply, which it may change and keep, or else the failure. If the cluster
// throttled the request, later ones under the same limit are delayed.
func (c *Call) HandleReply(reply *pb.DataReply, failure *pb.Error) Step {
	c.Reply = reply
	if failure != nil && failure.Throttled() {
		c.server.Limiter.RecordThrottle(c.Admission, failure)
	}
	c.updateCache(failure == nil)
	switch isRead := c.Request == c.firstRequest; {
	case !c.options.IsUpdate:
		return Done
	case isRead && failure == nil:
		return Transform
	case !isRead && failure.GetStatus() == pb.Status_DataUpdateConflict && !failure.OutcomeUnknown:
		c.ConflictCount++
		return Backoff
	default:
		return Done
	}
}

func (c *Call) updateCache(succeeded bool) {
	entries, key, now := c.server.cache, c.getCacheKey(), c.server.now()
	switch m := method.OfData(c.Request); {
	case !m.Writes:
		if succeeded && c.isCacheable() {
			entries.Fill(c.sentSequence, key, c.Reply, measureReply(c.Reply), now)
		}
	case succeeded && (m == method.DataRemove || m == method.OrderedRemove):
		absent, _ := m.NewReply()
		entries.Put(c.sentSequence, key, absent.GetData(), 0, now)
	case !succeeded || m == method.DataRemoveVersion || !HasEntry(c.Reply):
		entries.Invalidate(key, now)
	default:
		if set, entry := c.Request.GetSet(), c.Reply.GetEntry().GetEntry(); set != nil && entry != nil { // The reply omits these.
			entry.Value, entry.UserIds, entry.Metadata = set.Value, set.UserIds, set.Metadata
		}
		entries.Put(c.sentSequence, key, c.Reply, measureReply(c.Reply), now)
	}
}

// HasEntry reports whether reply holds an entry of either kind of store.
func HasEntry(reply *pb.DataReply) bool {
	return reply.GetEntry().GetEntry() != nil || reply.GetOrdered().GetEntry() != nil
}

func measureReply(reply *pb.DataReply) (sizeBytes int) {
	entry := reply.GetEntry().GetEntry()
	return len(entry.GetValue()) + len(entry.GetMetadata())
}

// Commit takes an update's set, and makes it conditional on the entry that was read.
func (c *Call) Commit(write *pb.DataCall) Step {
	SetCondition(write, c.Reply)
	return c.prepareRequest(write)
}

// SetCondition makes write, which is a set, fail unless its key is still as in read.
func SetCondition(write *pb.DataCall, read *pb.DataReply) {
	if set := write.GetSet(); set != nil {
		set.IfVersion = cmp.Or(read.GetEntry().GetEntry().GetVersion(), read.GetEntry().GetTombstoneVersion())
		set.MustNotExist = set.IfVersion == ""
	} else if set := write.GetOrderedSet(); set != nil {
		set.IfVersion = new(read.GetOrdered().GetEntry().GetVersion())
	}
}

// GetBackoff returns the delay before Retry. jitter is a random number in [0, 1).
func (c *Call) GetBackoff(jitter float64) time.Duration {
	return ratelimit.GetConflictBackoff(c.ConflictCount, jitter)
}

// Retry starts an update's next attempt.
func (c *Call) Retry() Step { return c.prepareRequest(c.firstRequest) }

// Close releases the key for the server's next write. It may be called at any step, and more than once.
func (c *Call) Close() {
	if c.holdsClaim {
		c.holdsClaim = false
		c.server.Limiter.ReleaseClaim(c.Admission.DataTarget)
	}
}
