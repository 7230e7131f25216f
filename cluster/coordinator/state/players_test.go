package state

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestReportsExpireAndPeakLastsEightDays(t *testing.T) {
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1, Users: 10})
	r.reportPlayers("a", 60)
	u := r.reportPlayers("b", 30)
	require.EqualValues(t, 13_000, u.Live.RequestUnits)
	require.EqualValues(t, 188_416, u.Live.MemoryBytes)

	r.advanceClock(time.Minute - time.Millisecond)
	version := r.Version()
	r.reportPlayers("b", 30)
	require.Equal(t, version, r.Version(), "a repeated report changes no directory")
	r.advanceClock(time.Millisecond)
	require.EqualValues(t, 5_800, r.Universe(1).Live.RequestUnits)

	r.advanceClock(8*day - time.Millisecond)
	require.EqualValues(t, 188_416, r.Universe(1).Live.MemoryBytes)
	r.advanceClock(time.Millisecond)
	require.EqualValues(t, 30, r.Universe(1).PeakReportedUsers)
	r.advanceClock(time.Minute)
	require.EqualValues(t, 77_824, r.Universe(1).Live.MemoryBytes)
	require.False(t, r.IsDue(r.nowMs+(365*day).Milliseconds()), "an idle cluster logs nothing")
}

func TestReportsAreBounded(t *testing.T) {
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1})
	r.reportPlayers("huge", MaxUsers)
	require.Contains(t, r.applyChange(&pb.ReportPlayersRequest{Universe: 1, Server: "more", Players: 1}).Err.GetMessage(), "the limit is 1000000000")
	r.reportPlayers("huge", 0)
	for i := range MaxServers {
		r.reportPlayers(strconv.Itoa(i), 1)
	}
	require.Contains(t, r.applyChange(&pb.ReportPlayersRequest{Universe: 1, Server: "more", Players: 1}).Err.GetMessage(), "100000 live servers")
	require.EqualValues(t, MaxServers+1, r.reportPlayers("0", 2).ReportedUsers)
}

// A count that falls all the time is the worst case: every count is a peak.
func TestPeaksStayBoundedAndNeverFallEarly(t *testing.T) {
	const step, steps, window = 30 * time.Second, 6000, 3000
	r := newFixture(t)
	r.mustApply(&pb.CreateUniverseRequest{Universe: 1, Overrides: &pb.Limits{LookbackSeconds: new(int64(window * step.Seconds()))}})
	for i := range int64(steps) {
		peak := r.reportPlayers("a", steps-i).PeakReportedUsers
		exact := min(steps, steps-i+window)
		require.GreaterOrEqual(t, peak, exact)
		require.LessOrEqual(t, peak, exact+window/500)
		require.LessOrEqual(t, len(r.universes[1].Peaks), maxPeaks)
		r.advanceClock(step)
	}
}

func TestCountsMatchASecondBySecondModel(t *testing.T) {
	const lookback = 150
	rapid.Check(t, func(t *rapid.T) {
		r := newFixture(t)
		r.mustApply(&pb.CreateUniverseRequest{Universe: 1, Overrides: &pb.Limits{LookbackSeconds: new(int64(lookback))}})
		type report struct{ players, at int64 }
		reports, now := map[string]report{}, int64(0)
		sum := func() (sum int64) {
			for _, report := range reports {
				if now < report.at+60 {
					sum += report.players
				}
			}
			return sum
		}
		highest := map[int64]int64{} // The highest sum that each second saw, on entering it or later.
		t.Repeat(map[string]func(*rapid.T){
			"report": func(t *rapid.T) {
				server, players := rapid.StringMatching("[a-c]").Draw(t, "server"), rapid.Int64Range(0, 9).Draw(t, "players")
				r.reportPlayers(server, players)
				reports[server] = report{players, now}
				highest[now] = max(highest[now], sum())
			},
			"pass": func(t *rapid.T) {
				seconds := rapid.IntRange(1, 160).Draw(t, "seconds")
				r.advanceClock(time.Duration(seconds) * time.Second)
				for range seconds {
					highest[now+1] = sum()
					now++
				}
			},
			"reload": func(*rapid.T) { r.reloadFromSnapshot() },
			"": func(t *rapid.T) {
				peak := sum()
				for second := now - lookback + 1; second <= now; second++ {
					peak = max(peak, highest[second])
				}
				require.Equal(t, sum(), r.Universe(1).ReportedUsers)
				require.Equal(t, peak, r.Universe(1).PeakReportedUsers)
			},
		})
	})
}
