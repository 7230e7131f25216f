package game

import (
	"time"

	"github.com/playshard/playshard/internal/datacall"
	"github.com/playshard/playshard/internal/ratelimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Server is one game server. It has the Go client's data-store budgets, queues and cache, and its update loop.
type Server struct {
	// Index counts the game's servers from 0.
	Index int
	// MessagingLimitsOff lifts the limits of one game server from Publish and Subscribe.
	MessagingLimitsOff bool
	// Throttles, if set, makes the server fail a memory-store call with RequestThrottled, unsent, while a limit that
	// rejected an earlier call is known to be full. Roblox's engine does so.
	Throttles *ratelimit.ThrottleCache

	game     *Game
	client   Client // Nil for the built-in model.
	players  int
	isClosed bool

	messaging ratelimit.Messaging
	// data is created by the first data-store call.
	data *datacall.Server
}

// Client executes a server's calls in place of the built-in model.
type Client interface {
	SetPlayers(players int)
	// Execute must call op.Finish in a later event of the loop.
	Execute(op *Operation)
}

// NewServer starts a server that has no players.
func (g *Game) NewServer() *Server {
	s := &Server{Index: g.serverCount, game: g}
	g.serverCount++
	if g.cfg.NewClient != nil {
		s.client = g.cfg.NewClient(s)
	}
	return s
}

// Game returns the game that the server belongs to.
func (s *Server) Game() *Game { return s.game }

// Close ends the server. A call that would send another request, such as one in a queue, ends without a sample or a reply.
func (s *Server) Close() { s.isClosed = true }

// Players returns the number of players on the server.
func (s *Server) Players() int { return s.players }

// SetPlayers sets the number of players, which the server's budgets follow.
func (s *Server) SetPlayers(players int) {
	s.players = players
	if s.client != nil {
		s.client.SetPlayers(players)
	}
	if s.data != nil {
		s.data.Limiter.SetPlayers(players)
	}
}

// Limiter returns the server's data-store budgets, for reading a balance or setting a rate.
func (s *Server) Limiter() *ratelimit.Limiter { return s.getDataServer().Limiter }

func (s *Server) getDataServer() *datacall.Server {
	if s.data == nil {
		g := s.game
		s.data = datacall.NewServer(ratelimit.Config{Rates: ratelimit.DefaultRates, Now: g.WallTime, LimitsOff: g.LimitsOff, AfterFunc: g.After})
		s.data.Limiter.SetPlayers(s.players)
	}
	return s.data
}

// Call is one call of a game's code. An update is one call, however many attempts it makes.
type Call struct {
	Site *CallSite
	// Request must not be changed until Done is called. For an update it is the get.
	Request *pb.Call
	// Transform makes the call an update. It receives the reply of each attempt's get, and returns the set
	// to commit, or nil to cancel. The server adds the set's condition.
	Transform func(read *pb.Reply) *pb.Call
	// SkipCache makes a data store's get ignore the server's cache.
	SkipCache bool
	// Direct sends a data-store call past the server's budgets, queues and cache.
	Direct bool
	// Done receives the last reply, in a later event of the loop. It must not change the reply, and must
	// not keep a memory store's. A call that the server's queue drops fails with RequestThrottled.
	Done func(*pb.Reply)
}

// Sample is the outcome of a call.
type Sample struct {
	Site       *CallSite
	Start, End time.Duration
	// Units is the cost of all attempts. A data-store request counts as one.
	Units uint32
	// Conflicts is the number of attempts that lost to another write.
	Conflicts int
	// Error is nil if the call succeeded.
	Error *pb.Error
	// Bucket is the server budget for which the call was dropped, or 0.
	Bucket int
}

// Start begins a call.
func (s *Server) Start(call Call) {
	g := s.game
	var op *Operation
	if last := len(g.freeOperations) - 1; last >= 0 {
		op, g.freeOperations = g.freeOperations[last], g.freeOperations[:last]
	} else {
		op = &Operation{}
		op.onReply = op.handleReply
	}
	op.Call, op.server, op.Sample, op.isBudgeted = call, s, Sample{Site: call.Site, Start: g.Now()}, false
	g.inFlight++
	if s.client != nil {
		s.client.Execute(op)
	} else {
		op.begin()
	}
}
