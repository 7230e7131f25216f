package opencloud

import (
	"github.com/cespare/xxhash/v2"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const flushResponseType = "type.googleapis.com/roblox.open_cloud.cloud.v2.FlushMemoryStoreResponse"

type operation struct {
	Path     string            `json:"path"`
	Done     *bool             `json:"done,omitempty"`
	Response map[string]string `json:"response,omitempty"`
}

type playerReport struct {
	Users       int64  `json:"users"`
	LapsesAfter string `json:"lapsesAfter"`

	CountedFirstTimePlayers int64 `json:"countedFirstTimePlayers,omitempty"`
}

func flushMemoryStore(r *request) any {
	op := executeControl(r, r.session.Control().Flush, &pb.FlushRequest{Universe: r.universe, Scope: r.scope})
	out := buildOperation(r, op)
	if !op.GetDone() {
		out.Done = nil // On seeing false here, openblox polls a wrong URL without end.
	}
	return out
}

func getOperation(r *request) any {
	get := &pb.GetOperationRequest{Universe: r.universe, Scope: r.scope, Id: r.id}
	return buildOperation(r, executeControl(r, r.session.Control().GetOperation, get))
}

func buildOperation(r *request, op *pb.Operation) operation {
	out := operation{Path: r.formatResourcePath("operations/" + escapeSegment(op.GetId())), Done: new(op.GetDone())}
	if op.GetDone() {
		out.Response = map[string]string{"@type": flushResponseType}
	}
	return out
}

func reportPlayers(r *request) any {
	report := &pb.ReportPlayersRequest{Universe: r.universe, Server: r.id, Players: r.decodeInteger("players", r.getField("players"))}
	run := r.decodeString("run", r.getField("run"))
	if run != "" {
		report.Run = xxhash.Sum64String(run)
	}
	decodeRunCount := func(name string) int64 {
		if !isPresent(r.getField(name)) {
			return 0
		}
		if run == "" {
			r.rejectInvalidf("%s requires run, a string that is new for each start of the game server", name)
		}
		return r.decodeInteger(name, r.getField(name))
	}
	report.FirstTimePlayers, report.CountedFirstTimePlayers = decodeRunCount("firstTimePlayers"), decodeRunCount("countedFirstTimePlayers")
	response := executeControl(r, r.session.Control().ReportPlayers, report)
	return playerReport{
		Users: response.GetUsers(), LapsesAfter: formatDuration(response.GetLapsesAfterMs()), CountedFirstTimePlayers: response.GetCountedFirstTimePlayers(),
	}
}
