package state

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// ReportTTLMs is how long a game server's report counts.
	ReportTTLMs = 60_000
	// MaxUsers bounds the operator's count, the sum of the reports, and the lifetime users.
	MaxUsers = 1_000_000_000
	// MaxServers bounds the game servers that report to one universe.
	MaxServers = 100_000

	maxPeaks = 1024
)

func (m *Machine) reportPlayers(req *pb.ReportPlayersRequest) Outcome {
	u := m.universes[req.Universe]
	if u == nil {
		return Outcome{Err: pb.NoUniverse(req.Universe)}
	}
	last := u.Servers[req.Server]
	sum := u.reported - last.GetPlayers() + req.Players
	switch {
	case sum > MaxUsers:
		return Outcome{Err: pb.Invalidf("players would bring universe %d to %d reported users; the limit is %d", req.Universe, sum, MaxUsers)}
	case req.Players == 0:
		delete(u.Servers, req.Server)
	case last == nil && len(u.Servers) >= MaxServers:
		return Outcome{Err: pb.Invalidf("server is new, and universe %d has %d live servers, which is the limit", req.Universe, MaxServers)}
	default:
		untilMs := m.s.NowMs + ReportTTLMs
		u.Servers[req.Server] = &peerv1.PlayerCount{Players: req.Players, UntilMs: untilMs}
		u.dueMs = min(u.dueMs, untilMs)
	}
	u.setReported(sum, m.s.NowMs)
	next := proto.CloneOf(u.Universe)
	next.LifetimeUsers = min(next.LifetimeUsers+u.countNewPlayers(req, m.s.NowMs), MaxUsers)
	return m.publishUniverse(u, next)
}

// expireReports deletes the expired reports, and lowers the sum as of each one's expiry time.
func (u *universe) expireReports(nowMs int64) {
	var expired []*peerv1.PlayerCount
	for server, report := range u.Servers {
		if report.UntilMs <= nowMs {
			expired = append(expired, report)
			delete(u.Servers, server)
		} else {
			u.dueMs = min(u.dueMs, report.UntilMs)
		}
	}
	slices.SortFunc(expired, func(a, b *peerv1.PlayerCount) int { return cmp.Compare(a.UntilMs, b.UntilMs) })
	for _, report := range expired {
		u.setReported(u.reported-report.Players, report.UntilMs)
	}
}

// setReported changes the sum of the reports. A sum that falls leaves a peak behind, which
// replaces the earlier peaks that are no higher.
func (u *universe) setReported(sum, atMs int64) {
	ended := &peerv1.PlayerCount{Players: u.reported, UntilMs: atMs}
	u.reported = sum
	if sum >= ended.Players {
		return
	}
	for len(u.Peaks) > 0 && u.Peaks[len(u.Peaks)-1].Players <= ended.Players {
		u.Peaks = u.Peaks[:len(u.Peaks)-1]
	}
	if len(u.Peaks) > 0 && u.Peaks[len(u.Peaks)-1].UntilMs == atMs {
		return // A higher peak leaves the look-back at the same moment.
	}
	u.Peaks = append(u.Peaks, ended)
	if len(u.Peaks) > maxPeaks {
		u.Peaks = mergeClosestPeaks(u.Peaks)
	}
}

// mergeClosestPeaks joins the two neighbouring peaks that together cover the least time. The higher
// one takes the later end, so a quota may fall a little late, but never early.
func mergeClosestPeaks(peaks []*peerv1.PlayerCount) []*peerv1.PlayerCount {
	measureSpan := func(i int) int64 { return peaks[i+1].UntilMs - peaks[i-1].UntilMs }
	best := 1
	for i := 2; i < len(peaks)-1; i++ {
		if measureSpan(i) < measureSpan(best) {
			best = i
		}
	}
	peaks[best].UntilMs = peaks[best+1].UntilMs
	return slices.Delete(peaks, best+1, best+2)
}

// computePeak drops the peaks that have left the look-back, and returns the highest sum within it.
func (u *universe) computePeak(nowMs, lookbackMs int64) int64 {
	for len(u.Peaks) > 0 && u.Peaks[0].UntilMs+lookbackMs <= nowMs {
		u.Peaks = u.Peaks[1:]
	}
	if len(u.Peaks) == 0 {
		return u.reported
	}
	u.dueMs = min(u.dueMs, u.Peaks[0].UntilMs+lookbackMs)
	return max(u.reported, u.Peaks[0].Players)
}
