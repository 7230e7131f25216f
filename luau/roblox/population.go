package roblox

import (
	"slices"
	"time"

	"github.com/playshard/playshard/luau"
)

const (
	populationStep = 100 * time.Millisecond
	// transferTime is how long a player takes to reach another server, or to be replaced after a kick.
	transferTime = 2 * time.Second
	// emptyServerTimeout is how long a server that is not one of Config.ServerCount runs without players.
	emptyServerTimeout = 30 * time.Second
	firstUserID        = 1_000_001
	// playersPerWork is the number of players who count as one unit of work in each populationStep. It stands for their
	// memory, and keeps the simulator's search from growing a game that makes few calls without bound.
	playersPerWork = 30
)

// population is the servers and players of a run.
type population struct {
	// servers are those whose VM is open, in order of start. publicServers are the part that takes new players.
	servers, publicServers []*server
	reservedServers        map[string]*server // By access code.
	// users are in a server or on their way to one.
	users           []*user
	userCount       int // Of all time.
	nextServerIndex int
}

// user is a player's session, which may span servers.
type user struct {
	id, index int // index is the position in population.users, or -1 after the session.
	// server and player are nil between servers.
	server *server
	player *instance
	// teleportJSON is the teleport data that the user arrived with, or empty.
	teleportJSON string
}

func (r *run) listServers() []*server { return slices.Clone(r.servers) }

func (r *run) updatePopulation() {
	g := r.game
	if g.IsStopped() {
		return
	}
	for len(r.publicServers) < r.cfg.ServerCount {
		r.startServer("")
	}
	target := g.Population.PlayersAt(g.Now())
	if r.cfg.NoPlayers {
		target = 0
	} else if elapsed := g.Now() + populationStep; elapsed < r.cfg.JoinPeriod {
		target = int(float64(target) * float64(elapsed) / float64(r.cfg.JoinPeriod))
	}
	for len(r.users) < target && !g.IsStopped() {
		r.startSession()
	}
	for len(r.users) > target {
		r.endSession(r.users[len(r.users)-1])
	}
	g.AddWork(int64(len(r.users) / playersPerWork))
	if r.cfg.StopWhenIdle && r.pendingCount == 0 {
		g.Stop()
	}
	g.After(populationStep, r.updatePopulation)
}

func (r *run) startSession() {
	u := &user{id: firstUserID + r.userCount, index: len(r.users)}
	r.users, r.userCount = append(r.users, u), r.userCount+1
	r.findPublicServer(nil).addPlayer(u)
	if r.cfg.Session > 0 {
		r.game.After(toDuration(r.game.Random.ExpFloat64()*r.cfg.Session.Seconds()), func() { r.endSession(u) })
	}
}

// endSession removes u from the game. The next updatePopulation admits a new user.
func (r *run) endSession(u *user) {
	if u.index < 0 {
		return
	}
	last := r.users[len(r.users)-1]
	r.users[u.index], last.index = last, u.index
	r.users, u.index = r.users[:len(r.users)-1], -1
	u.leaveServer()
}

func (u *user) leaveServer() {
	if u.server != nil {
		u.server.removePlayer(u)
	}
}

// transferUser moves u to the server that findServer returns after transferTime.
func (r *run) transferUser(u *user, findServer func() *server) {
	u.leaveServer()
	r.game.After(transferTime, func() {
		if u.index >= 0 && !r.game.IsStopped() {
			findServer().addPlayer(u)
		}
	})
}

func (s *server) hasRoom() bool { return s.state == serverRunning && s.playerCount < s.cfg.ServerSize }

// findPublicServer returns a server other than excluded that has room, and starts one if there is none. A fixed number of
// servers fills evenly. Otherwise one server fills after another.
func (r *run) findPublicServer(excluded *server) *server {
	for offset := range len(r.publicServers) {
		index := (r.nextServerIndex + offset) % len(r.publicServers)
		if s := r.publicServers[index]; s != excluded && s.hasRoom() {
			if r.nextServerIndex = index; r.cfg.ServerCount > 0 {
				r.nextServerIndex++
			}
			return s
		}
	}
	r.nextServerIndex = len(r.publicServers)
	return r.startServer("")
}

func (r *run) findReservedServer(accessCode string) *server {
	if s := r.reservedServers[accessCode]; s != nil && s.state == serverRunning {
		return s
	}
	return r.startServer(accessCode)
}

// addPlayer puts u in s, or in another server if s has ended while it started.
func (s *server) addPlayer(u *user) {
	if s.state != serverRunning {
		s.transferUser(u, func() *server { return s.findPublicServer(s) })
		return
	}
	u.server, u.player = s, s.newPlayer(u)
	s.playerCount++
	s.stores.SetPlayers(s.playerCount)
	s.runEvent(func() {
		players, player := s.getService("Players"), u.player
		player.setParent(players)
		players.fire("PlayerAdded", player.value)
		s.scheduleTimer(frameTime, player.spawnCharacter)
	})
}

func (s *server) removePlayer(u *user) {
	player := u.player
	u.server, u.player = nil, nil
	s.runEvent(func() {
		s.getService("Players").fire("PlayerRemoving", player.value)
		player.destroy()
	})
	s.playerCount--
	s.stores.SetPlayers(s.playerCount)
	if s.playerCount == 0 && (s.accessCode != "" || s.cfg.ServerCount == 0) {
		s.game.After(emptyServerTimeout, func() {
			if s.playerCount == 0 {
				s.shutDown()
			}
		})
	}
}

// evacuatePlayers sends the players of a server that is ending to other servers.
func (s *server) evacuatePlayers() {
	s.publicServers = slices.DeleteFunc(s.publicServers, func(other *server) bool { return other == s })
	for _, player := range s.listPlayers() {
		if u := player.user; u.server == s {
			s.transferUser(u, func() *server { return s.findPublicServer(s) })
		}
	}
}

// getUser returns the user of the Player at position, or nil if the player has left.
func getUser(f *luau.Frame, position int) *user {
	player := instanceClass.Check(f, position)
	if player.user == nil {
		panic(f.TypeError(position, "Player"))
	} else if player.user.player != player {
		return nil
	}
	return player.user
}
