package roblox

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/datatype"
)

// closeTimeout is how long a server waits for the functions of BindToClose.
const closeTimeout = 30 * time.Second

type serverState int

const (
	serverRunning serverState = iota
	serverClosing
	serverClosed
)

// server is one game server. It is the HostData of its VM.
type server struct {
	*run
	scheduler
	stores *game.Server
	vm     *luau.VM
	state  serverState

	jobID       string
	accessCode  string // Empty unless the server is reserved.
	startTime   time.Duration
	playerCount int

	root       *instance
	enums      *datatype.Enums
	dataStores map[dataStoreID]luau.Value
	// closeCallbacks are the functions of BindToClose.
	closeCallbacks signal
	// releaseGame lets the game end. It is set while the server is closing.
	releaseGame   func()
	subscriptions []*subscription
}

func getServer(f *luau.Frame) *server { return f.VM().HostData.(*server) }

// GetWallTime implements datatype.Host.
func (s *server) GetWallTime() time.Time { return s.game.WallTime() }

// GetRandom implements datatype.Host.
func (s *server) GetRandom() *rand.Rand { return s.game.Random }

// NewStub implements datatype.Host.
func (*server) NewStub(f *luau.Frame, owner, name string) luau.Value { return newStub(f, owner, name) }

// VisitValues implements luau.Referrer.
func (s *server) VisitValues(visit func(luau.Value)) {
	visit(s.root.value)
	visit(s.enums.Value)
	s.closeCallbacks.VisitValues(visit)
	for _, sub := range s.subscriptions {
		sub.VisitValues(visit)
	}
	for _, store := range s.dataStores {
		visit(store)
	}
}

// startServer starts a server and runs its scripts until they first yield. accessCode is empty for a public server.
func (r *run) startServer(accessCode string) *server {
	s := &server{
		run: r, stores: r.game.NewServer(), jobID: r.newGUID(), accessCode: accessCode, startTime: r.game.Now(),
		enums: datatype.NewEnums(), dataStores: map[dataStoreID]luau.Value{},
	}
	s.stores.Throttles = &ratelimit.ThrottleCache{}
	s.vm = luau.New(luau.Options{
		Limits: r.cfg.Limits, Now: r.game.WallTime, RandomSeed: r.game.Random.Uint64(), OnThreadCreate: s.inheritOrigin, IndexVector: datatype.IndexVector,
		IsUnordered: isStub, Print: func(_ *luau.Frame, line string) { s.writeOutput(PrintLevel, line) },
	})
	s.vm.HostData = s
	s.root = s.instantiate(r.project.Root)
	s.installGlobals()
	if r.servers = append(r.servers, s); accessCode == "" {
		r.publicServers = append(r.publicServers, s)
	} else {
		r.reservedServers[accessCode] = s
	}
	var scripts []*instance // A script may move or destroy the others.
	for _, indexes := range r.project.Scripts {
		script := s.root
		for _, index := range indexes {
			script = script.getChildren()[index]
		}
		s.vm.Retain(script.value)
		scripts = append(scripts, script)
	}
	s.runEvent(func() {
		for _, script := range scripts {
			chunk, _ := script.node.Compile() // project.Load has checked it.
			s.spawn(s.loadScript(script, chunk), origin{script: script.node.Path})
		}
	})
	return s
}

func (s *server) writeOutput(level Level, text string) {
	if s.cfg.Output != nil {
		s.cfg.Output(s.stores.Index+1, level, text)
	}
}

// shutDown removes the players, runs the functions of BindToClose, and closes the server when they have returned.
func (s *server) shutDown() {
	if s.state != serverRunning {
		return
	}
	s.state, s.releaseGame = serverClosing, s.game.DelayEnd()
	s.game.After(0, func() {
		s.evacuatePlayers()
		var threads []*luau.Thread
		s.runEvent(func() {
			for _, callback := range s.closeCallbacks.connections {
				threads = append(threads, s.spawn(callback.function, callback.origin))
			}
		})
		s.closeWhenFinished(threads, s.game.Now()+closeTimeout)
	})
}

func (s *server) closeWhenFinished(threads []*luau.Thread, deadline time.Duration) {
	if s.game.Now() < deadline && s.state == serverClosing && slices.ContainsFunc(threads, func(t *luau.Thread) bool { return t.Status() != luau.StatusDead }) {
		s.game.After(frameTime, func() { s.closeWhenFinished(threads, deadline) })
	} else {
		s.close()
	}
}

// close ends the server at once, which is a crash unless shutDown came first. No thread is resumed afterwards.
func (s *server) close() {
	if s.state == serverClosed {
		return
	}
	s.addPending(-s.ownPendingCount)
	s.state = serverClosed
	s.stores.Close()
	s.game.After(0, func() { // The VM may be running now.
		s.evacuatePlayers()
		for _, sub := range s.subscriptions {
			sub.source.Disconnect()
		}
		s.vm.Close()
		s.servers = slices.DeleteFunc(s.servers, func(other *server) bool { return other == s })
		if s.reservedServers[s.accessCode] == s {
			delete(s.reservedServers, s.accessCode)
		}
		if s.releaseGame != nil {
			s.releaseGame()
		}
	})
}
