//go:build faults && linux

// Package fault has the faults that the suite injects, and combines them into rounds.
package fault

import (
	"math/rand/v2"
	"slices"
)

// Fault is one kind of fault.
type Fault struct {
	Name   string
	traits trait
	// prepare runs while the cluster is healthy, before any fault of the round. It may be nil.
	prepare func(*injection)
	// inject starts the fault, and registers how to end it. Unless the fault has needsQuorum, it must
	// not wait for the cluster while injection.isDisrupted.
	inject func(*injection)
	// groupPrefix starts the ids of the groups whose leaders may be picked.
	groupPrefix string
}

// trait is a set of properties that decide which faults may overlap, and in which order they start.
type trait uint

const (
	// isMild leaves every node running, and able to reach every other.
	isMild trait = 1 << iota
	// needsQuorum makes calls that must succeed while one node is down. It overlaps only with isMild.
	needsQuorum

	// losesData destroys what one node stored. Two such nodes would be a majority of a group.
	losesData
	// stepsClock changes one clock or all of them. Two wrong clocks could be a majority.
	stepsClock
	// changesLayout starts a change of members, or a move.
	changesLayout
	fillsDisk
	killsSeveral
	delaysPackets

	// A round has at most one fault with each of exclusiveTraits.
	exclusiveTraits = needsQuorum | losesData | stepsClock | changesLayout | fillsDisk | killsSeveral | delaysPackets
)

// The faults that tests also use on their own.
var (
	StaleWrite    = Fault{Name: "stale-write", traits: needsQuorum, inject: injectStaleWrites}
	IsolateLeader = Fault{Name: "isolate-leader", inject: isolateLeader}
	LongPartition = Fault{Name: "long-partition", traits: needsQuorum, inject: injectLongPartition}
)

var (
	killLeaderFault = Fault{Name: "kill-leader", inject: killLeader}
	pauseFault      = Fault{Name: "pause", inject: pauseLeader}
	wipeFault       = Fault{Name: "wipe", traits: losesData, inject: wipeLeader}
)

// Short has the faults that last a few seconds at most.
var Short = []Fault{
	killLeaderFault,
	{Name: "kill-several", traits: killsSeveral, inject: killSeveralNodes},
	{Name: "kill-all", traits: killsSeveral, inject: killAllNodes},
	{Name: "restart", inject: stopLeader},
	pauseFault,
	StaleWrite,
	{Name: "join", traits: changesLayout, prepare: prepareJoin, inject: joinNode},
	{Name: "drain", traits: changesLayout, prepare: prepareDrain, inject: drainLeader},

	IsolateLeader,
	{Name: "one-way-in", inject: dropInbound},
	{Name: "one-way-out", inject: dropOutbound},
	{Name: "cut-link", inject: cutLink},
	{Name: "packet-delay", traits: isMild | delaysPackets, inject: injectShortDelay},
	{Name: "packet-delay-long", traits: delaysPackets, inject: injectLongDelay},
	{Name: "packet-loss", inject: dropPackets},

	{Name: "clock-ahead", traits: isMild | stepsClock, inject: func(in *injection) { stepOneClock(in, 1) }},
	{Name: "clock-behind", traits: isMild | stepsClock, inject: func(in *injection) { stepOneClock(in, -1) }},
	{Name: "all-clocks-ahead", traits: stepsClock, prepare: prepareAllClocks, inject: func(in *injection) { stepAllClocks(in, 1) }},
	{Name: "all-clocks-behind", traits: stepsClock, prepare: prepareAllClocks, inject: func(in *injection) { stepAllClocks(in, -1) }},

	wipeFault,
	{Name: "rollback", traits: losesData, prepare: copyDataDir, inject: rollBackDataDir},
	{Name: "flip-bit", traits: losesData, inject: flipBitWhileStopped},
	{Name: "flip-bit-live", traits: losesData, inject: flipBitWhileRunning},
	{Name: "disk-low", traits: fillsDisk, inject: func(in *injection) { limitFreeSpace(in, lowDiskBytes) }},
	{Name: "disk-full", traits: fillsDisk, inject: func(in *injection) { limitFreeSpace(in, 0) }},

	targetDurable(killLeaderFault),
	targetDurable(pauseFault),
	targetDurable(IsolateLeader),
	targetDurable(wipeFault),
	targetDurable(Fault{Name: "snapshot-kill-receiver", traits: needsQuorum, prepare: prepareSnapshot, inject: killSnapshotReceiver}),
	targetDurable(Fault{Name: "snapshot-kill-sender", traits: needsQuorum, prepare: prepareSnapshot, inject: killSnapshotSender}),
}

func targetDurable(f Fault) Fault {
	f.Name, f.groupPrefix = "durable-"+f.Name, "durable-"
	return f
}

func (f Fault) hasTrait(t trait) bool { return f.traits&t != 0 }

func (f Fault) canOverlap(other Fault) bool {
	return f.Name != other.Name && f.traits&other.traits&exclusiveTraits == 0 &&
		(!f.hasTrait(needsQuorum) || other.hasTrait(isMild)) && (!other.hasTrait(needsQuorum) || f.hasTrait(isMild))
}

// getStage orders the faults of a round. A change of the layout needs the coordinator to start, and the
// last stage would leave no node for another fault, or ends before it returns.
func (f Fault) getStage() int {
	switch {
	case f.hasTrait(changesLayout):
		return 0
	case f.hasTrait(killsSeveral | needsQuorum):
		return 2
	default:
		return 1
	}
}

// Round is the faults that are in force at the same time, in the order in which they start.
type Round []Fault

const maxFaultsPerRound = 3

// Plan returns rounds of faultCount faults in all, which go through kinds repeatedly in random
// orders. It aims for overlapPercent of the faults to be in rounds of two or three.
func Plan(random *rand.Rand, kinds []Fault, faultCount, overlapPercent int) (rounds []Round) {
	var remaining []Fault
	for len(remaining) < faultCount {
		remaining = append(remaining, shuffleList(random, kinds)...)
	}
	remaining = remaining[:faultCount]
	for overlapCount := 0; len(remaining) > 0; {
		size := 1
		if plannedCount := faultCount - len(remaining); 100*overlapCount < overlapPercent*(plannedCount+1) {
			size = 2 + random.IntN(maxFaultsPerRound-1)
		}
		var round Round
		remaining = slices.DeleteFunc(remaining, func(f Fault) bool {
			fits := len(round) < size && !slices.ContainsFunc(round, func(other Fault) bool { return !f.canOverlap(other) })
			if fits {
				round = append(round, f)
			}
			return fits
		})
		slices.SortStableFunc(round, func(a, b Fault) int { return a.getStage() - b.getStage() })
		rounds, overlapCount = append(rounds, round), overlapCount+round.CountOverlapping()
	}
	return rounds
}

// CountOverlapping returns how many of the faults overlap with another.
func (r Round) CountOverlapping() int {
	if len(r) == 1 {
		return 0
	}
	return len(r)
}

func (f Fault) String() string { return f.Name }

func shuffleList[T any](random *rand.Rand, list []T) []T {
	list = slices.Clone(list)
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}
