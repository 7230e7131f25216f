package clustertime

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const year = 365 * 24 * time.Hour

var trueTime = time.Date(2030, time.March, 1, 0, 0, 0, 0, time.UTC)

// member is a node's clocks, as offsets from trueTime.
type member struct {
	wall, cluster time.Duration
	isSet         bool
	savedUs       int64
}

func (m member) newSample() Sample {
	return Sample{
		WallUs: trueTime.Add(m.wall).UnixMicro(), ClusterUs: trueTime.Add(m.cluster).UnixMicro(), IsSet: m.isSet, SavedUs: m.savedUs}
}

// runEstimate runs a round on the first of the members that replied, and returns the offset from trueTime.
func runEstimate(memberCount int, mayBreakTie bool, members ...member) (offset time.Duration, isSet bool) {
	round := Round{Own: members[0].newSample(), MemberCount: memberCount, MayBreakTie: mayBreakTie}
	for _, peer := range members[1:] {
		round.Peers = append(round.Peers, peer.newSample())
	}
	currentUs := round.Own.WallUs
	if round.Own.IsSet {
		currentUs = round.Own.ClusterUs
	}
	offsetUs, isSet := round.estimateOffset(currentUs)
	return time.UnixMicro(offsetUs).Sub(trueTime), isSet
}

func TestEstimateFollowsMajorityOfClocks(t *testing.T) {
	running := func(wall time.Duration) member { return member{wall: wall, isSet: true} }
	restarted := func(wall time.Duration) member {
		return member{wall: wall, savedUs: trueTime.Add(-time.Hour).UnixMicro()}
	}
	for name, row := range map[string]struct {
		memberCount int
		members     []member
		expected    time.Duration
	}{
		"a lone node steps forward":            {1, []member{running(year)}, year},
		"a lone node steps back":               {1, []member{running(-year)}, -year},
		"one of two is ahead":                  {2, []member{running(year), running(0)}, 0},
		"one of two is behind":                 {2, []member{running(0), running(-year)}, 0},
		"both of two step":                     {2, []member{running(year), running(year)}, year},
		"two of three step":                    {3, []member{running(0), running(year), running(2 * year)}, year},
		"one is wrong and one is silent":       {3, []member{running(year), running(0)}, 0},
		"an isolated node steps":               {3, []member{running(year)}, 0},
		"a minority of five steps":             {5, []member{running(year), running(year)}, 0},
		"a small error is slewed":              {2, []member{running(4 * time.Second), running(0)}, time.Millisecond},
		"a suspended node catches up":          {2, []member{{wall: -time.Hour, cluster: -time.Hour, isSet: true}, running(0)}, 0},
		"a wrong node joins a lone one":        {2, []member{{wall: year}, running(0)}, 0},
		"a wrong node starts in a minority":    {5, []member{restarted(-year), running(0)}, 0},
		"three start, and one is wrong":        {3, []member{restarted(year), restarted(0), restarted(0)}, 0},
		"two restart, and one is ahead":        {2, []member{restarted(year), restarted(0)}, 0},
		"two restart, and one is behind":       {2, []member{restarted(-year), restarted(0)}, 0},
		"two without data take the later time": {2, []member{{wall: -year}, {wall: 0}}, 0},
	} {
		offset, isSet := runEstimate(row.memberCount, true, row.members...)
		require.True(t, isSet, name)
		require.Equal(t, row.expected, offset, name)
	}
}

func TestClockIsNotSetWithoutAMajorityThatAgrees(t *testing.T) {
	_, isSet := runEstimate(3, false, member{})
	require.False(t, isSet)
	_, isSet = runEstimate(3, false, member{wall: year}, member{})
	require.False(t, isSet)
	_, isSet = runEstimate(3, false, member{wall: time.Second}, member{})
	require.True(t, isSet)
}

func TestHalfOfTheClocksCannotStepTheTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := make([]member, rapid.IntRange(2, 9).Draw(t, "memberCount"))
		for i := range members {
			if members[i].isSet = true; i < len(members)/2 {
				members[i].wall = time.Duration(rapid.Int64Range(-int64(year), int64(year)).Draw(t, "wall"))
			}
		}
		replied := rapid.Permutation(members).Draw(t, "order")[:rapid.IntRange(1, len(members)).Draw(t, "replyCount")]
		offset, _ := runEstimate(len(members), true, replied...)
		require.LessOrEqual(t, offset.Abs(), time.Millisecond)
	})
}

func TestSlowReplyDoesNotMoveTheClock(t *testing.T) {
	var elapsed, wallError time.Duration
	c := NewStandalone(func() time.Time { return trueTime.Add(elapsed + wallError) }, func() time.Duration { return elapsed })
	slow := c.Measure(func() Reading {
		defer func() { elapsed += time.Minute }()
		return c.Reading()
	})
	require.False(t, c.HasWallStepped())
	wallError = -year
	require.True(t, c.HasWallStepped())
	require.Zero(t, c.Update(Round{Own: c.Measure(c.Reading), Peers: []Sample{slow, slow}, MemberCount: 3}))
	require.True(t, c.Now().Equal(trueTime.Add(time.Minute)))
	require.Equal(t, -year, c.WallOffset())
	require.False(t, c.HasWallStepped())
}

func TestSlowReplyDoesNotDisplaceAStep(t *testing.T) {
	const replyDelay = 900 * time.Millisecond
	newSample := func(m member, isSlow bool) Sample {
		sample := m.newSample()
		if isSlow {
			sample.SentUs, sample.ReceivedUs = -replyDelay.Microseconds(), replyDelay.Microseconds()
		}
		return sample
	}
	for _, before := range []time.Duration{year, -year} {
		unstepped, stepping, stepped := member{wall: before, cluster: before, isSet: true}, member{cluster: before, isSet: true}, member{isSet: true}
		for name, peers := range map[string][]Sample{
			"one peer was read before the step": {newSample(unstepped, false), newSample(stepping, true)},
			"one peer is silent":                {newSample(stepping, true)},
			"both peers have already stepped":   {newSample(stepped, true), newSample(stepped, true)},
		} {
			offsetUs, _ := Round{Own: stepping.newSample(), Peers: peers, MemberCount: 3}.estimateOffset(trueTime.Add(before).UnixMicro())
			require.Equal(t, trueTime.UnixMicro(), offsetUs, "%s, from %s", name, before)
		}
	}
}

func TestReadingTheClockAllocatesNothing(t *testing.T) {
	c := NewStandalone(time.Now, SystemMonotonic)
	require.Zero(t, testing.AllocsPerRun(100, func() {
		c.Now()
		c.Read()
		c.Monotonic()
	}))
}
