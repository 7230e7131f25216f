package workload

import (
	"slices"
	"time"

	"github.com/playshard/playshard/load/game"
)

// populationStep is how often players are added or removed while a stage lasts.
const populationStep = 100 * time.Millisecond

// run is one run of a Source. Players occupy slots, which fill the servers in order.
type run struct {
	*Source
	game  *game.Game
	calls []*runningCall
	// direct sends every call through one server that has no budgets.
	direct bool

	playerCount  int
	playerIDs    []int32 // By slot. Nil if a player's id is its slot.
	nextPlayerID int
	servers      []*game.Server
	processes    []*arrivalProcess
	// subscriptions has an element for each server that has players.
	subscriptions [][]*game.Subscription
	// nextResize is when the number of players changes next.
	nextResize time.Duration

	texts        textArena
	startedCalls int64
	handles      map[handleKey]any
}

func (s *Source) newRun(g *game.Game) *run {
	r := &run{Source: s, game: g, direct: s.ServerSize == 0, handles: map[handleKey]any{}}
	for _, c := range s.calls {
		r.calls = append(r.calls, &runningCall{compiledCall: c, run: r, site: g.GetCallSite(c.label)})
	}
	return r
}

// start begins in steady state: the players of time 0 have joined already.
func (r *run) start() {
	for index, c := range r.calls {
		if c.On == "" {
			r.processes = append(r.processes, newCallProcess(c, index))
		}
	}
	dependsOnPlayer := func(c Call) bool { return c.On == OnJoin || c.On == OnLeave || c.usesPlaceholder(playerPlaceholder) }
	if r.Session > 0 && slices.ContainsFunc(r.Calls, dependsOnPlayer) {
		r.playerIDs = []int32{}
		getRate := func() float64 { return float64(r.playerCount) / r.Session.Minutes() }
		r.processes = append(r.processes, newArrivalProcess(r, getRate, r.game.Random.ExpFloat64, r.replacePlayer))
	}
	r.resize()
}

// resize follows the game's population.
func (r *run) resize() {
	g := r.game
	if g.IsStopped() {
		return
	}
	before, players := r.playerCount, g.Population.PlayersAt(g.Now())
	r.playerCount = players
	if !r.direct {
		for index := r.getServerIndex(min(before, players)); index < r.countServers(max(before, players)); index++ {
			r.getServer(index).SetPlayers(min(max(players-index*r.ServerSize, 0), r.ServerSize))
		}
	}
	for slot := before; slot < players; slot++ {
		r.admitPlayer(slot)
		if before > 0 {
			r.fireTrigger(OnJoin, slot)
		}
	}
	for slot := before - 1; slot >= players; slot-- {
		r.fireTrigger(OnLeave, slot)
	}
	r.updateSubscriptions()
	r.nextResize = game.Never
	if g.Now() < g.Population.Duration() {
		r.nextResize = g.Now() + populationStep
		g.At(r.nextResize, r.resize)
	}
	for _, process := range r.processes {
		process.updateRate()
	}
}

func (r *run) admitPlayer(slot int) {
	if r.playerIDs == nil {
		return
	}
	if slot == len(r.playerIDs) {
		r.playerIDs = append(r.playerIDs, 0)
	}
	r.playerIDs[slot] = int32(r.nextPlayerID)
	r.nextPlayerID++
}

// replacePlayer ends a random player's session, which makes sessions exponentially distributed.
func (r *run) replacePlayer() {
	slot := r.game.Random.IntN(r.playerCount)
	r.fireTrigger(OnLeave, slot)
	r.admitPlayer(slot)
	r.fireTrigger(OnJoin, slot)
}

func (r *run) fireTrigger(trigger Trigger, slot int) {
	for _, c := range r.calls {
		if c.On == trigger {
			c.invoke(slot)
		}
	}
}

func (r *run) getPlayerID(slot int) int {
	if r.playerIDs == nil {
		return slot
	}
	return int(r.playerIDs[slot])
}

func (r *run) getServer(index int) *game.Server {
	if r.direct {
		index = 0
	}
	for len(r.servers) <= index {
		r.servers = append(r.servers, r.game.NewServer())
	}
	return r.servers[index]
}
