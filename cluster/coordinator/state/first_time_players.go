package state

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxRuns bounds the runs of game servers for which a universe stores a count of first-time players. The half that
// evictOldestRuns keeps is enough for every live server.
const maxRuns = 2 * MaxServers

// countNewPlayers returns how many of the first-time players of req have not been counted yet. A report has the
// total of its run, so a repeated, late or lost one is harmless. It also has the count that was acknowledged, for
// a universe that has evicted the run.
func (u *universe) countNewPlayers(req *pb.ReportPlayersRequest, nowMs int64) int64 {
	if req.FirstTimePlayers == 0 || !u.hasStorage() {
		return 0
	}
	run := xxhash.Sum64(binary.BigEndian.AppendUint64([]byte(req.Server), req.Run))
	if u.Runs == nil {
		u.Runs = map[uint64]*peerv1.PlayerCount{}
	} else if u.Runs[run] == nil && len(u.Runs) >= maxRuns {
		evictOldestRuns(u.Runs)
	}
	counted := max(u.Runs[run].GetPlayers(), req.CountedFirstTimePlayers)
	u.Runs[run] = &peerv1.PlayerCount{Players: max(counted, req.FirstTimePlayers), UntilMs: nowMs}
	return max(0, req.FirstTimePlayers-counted)
}

// evictOldestRuns deletes the half of runs whose last reports are oldest.
func evictOldestRuns(runs map[uint64]*peerv1.PlayerCount) {
	oldestFirst := slices.SortedFunc(maps.Keys(runs), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(runs[a].UntilMs, runs[b].UntilMs), cmp.Compare(a, b))
	})
	for _, run := range oldestFirst[:len(oldestFirst)/2] {
		delete(runs, run)
	}
}
