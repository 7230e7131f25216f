package opencloud

import (
	"math"
	"net/http"
	"strconv"

	"github.com/playshard/playshard/node/devstate"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// devPermission marks a route that names no universe, and that only an admin key may use on a dev cluster.
const devPermission pb.Permission = "admin"

// DevRoutes lists the endpoints of the Dev service.
func DevRoutes() []Route {
	fault := Inputs{}.withFields("failure", "latency", "method", "structure", "skip", "times", "percent").withIgnoredFields("id", "injected")
	return []Route{
		newDevRoute(http.MethodGet, "/dev/v1/clock", getDevClock, Inputs{}),
		newDevRoute(http.MethodPost, "/dev/v1/clock:advance", advanceDevClock, Inputs{}.withFields("duration")),
		newDevRoute(http.MethodGet, "/dev/v1/faults", listFaults, Inputs{}),
		newDevRoute(http.MethodPost, "/dev/v1/faults", addFault, fault),
		newDevRoute(http.MethodDelete, "/dev/v1/faults", func(r *request) any { return clearFaults(r, nil) }, Inputs{}),
		newDevRoute(http.MethodDelete, "/dev/v1/faults/{id}", clearFault, Inputs{}),
	}
}

// newDevRoute returns a route that leaves its Idempotency-Key to the Dev service. A claim would need a universe, and an
// advance of the clock would expire its own.
func newDevRoute(httpMethod, pattern string, serve func(*request) any, in Inputs) Route {
	return newControlRoute(httpMethod, pattern, devPermission, serve, in).withRetryPolicy(ignoreKey)
}

type devClock struct {
	Now    string `json:"now"`
	Offset string `json:"offset"`
}

type fault struct {
	ID        uint32   `json:"id"`
	Failure   string   `json:"failure,omitempty"`
	Latency   string   `json:"latency,omitempty"`
	Method    string   `json:"method,omitempty"`
	Structure string   `json:"structure,omitempty"`
	Skip      int64    `json:"skip,omitempty"`
	Times     *int64   `json:"times,omitempty"`
	Percent   *float64 `json:"percent,omitempty"`
	Injected  int64    `json:"injected"`
}

func buildDevClock(clock *pb.DevClock) devClock {
	return devClock{Now: formatExactTime(clock.GetNowMs()), Offset: formatDuration(clock.GetOffsetMs())}
}

func buildFault(f *pb.Fault) fault {
	out := fault{
		ID: f.Id, Failure: devstate.FormatFailure(f.Failure), Method: f.Method, Structure: f.Structure,
		Skip: f.Skip, Times: f.Times, Percent: f.Percent, Injected: f.Injected,
	}
	if f.LatencyMs != 0 {
		out.Latency = formatDuration(f.LatencyMs)
	}
	return out
}

// decodeDurationField returns a field in milliseconds, or 0 if it is not given.
func (r *request) decodeDurationField(name string) int64 {
	if !isPresent(r.getField(name)) {
		return 0
	}
	text, ok := unquoteJSONString(r.getField(name))
	if !ok {
		text = string(r.getField(name))
	}
	return *r.decodeDuration(name, text)
}

func getDevClock(r *request) any {
	return buildDevClock(executeControl(r, r.session.Dev().GetClock, &pb.GetClockRequest{}))
}

func advanceDevClock(r *request) any {
	if !isPresent(r.getField("duration")) {
		r.rejectInvalidf(`the duration field is required, such as "3600s"`)
	}
	advance := &pb.AdvanceClockRequest{DurationMs: r.decodeDurationField("duration"), IdempotencyKey: r.parseIdempotencyKey()}
	return buildDevClock(executeControl(r, r.session.Dev().AdvanceClock, advance))
}

func listFaults(r *request) any {
	response := executeControl(r, r.session.Dev().ListFaults, &pb.ListFaultsRequest{})
	return map[string][]fault{"faults": mapSlice(response.GetFaults(), buildFault)}
}

func addFault(r *request) any {
	f := &pb.Fault{
		LatencyMs: r.decodeDurationField("latency"),
		Method:    r.decodeString("method", r.getField("method")),
		Structure: r.decodeString("structure", r.getField("structure")),
	}
	if field := r.getField("failure"); isPresent(field) {
		var err *pb.Error
		f.Failure, err = devstate.ParseFailure(r.decodeString("failure", field))
		r.recordError(err)
	}
	if field := r.getField("skip"); isPresent(field) {
		f.Skip = r.decodeInteger("skip", field)
	}
	if field := r.getField("times"); isPresent(field) {
		f.Times = new(r.decodeInteger("times", field))
	}
	if field := r.getField("percent"); isPresent(field) {
		f.Percent = new(r.decodeNumber("percent", field))
	}
	added := executeControl(r, r.session.Dev().AddFault, &pb.AddFaultRequest{Fault: f, IdempotencyKey: r.parseIdempotencyKey()})
	if added == nil {
		return nil
	}
	return buildFault(added)
}

func clearFault(r *request) any {
	id, err := strconv.ParseUint(r.id, 10, 32)
	if err != nil {
		r.rejectInvalidf("the fault id must be an integer of at most %d, not %s", uint32(math.MaxUint32), quoteExcerpt(r.id))
	}
	return clearFaults(r, new(uint32(id)))
}

func clearFaults(r *request, id *uint32) any {
	response := executeControl(r, r.session.Dev().ClearFaults, &pb.ClearFaultsRequest{Id: id, IdempotencyKey: r.parseIdempotencyKey()})
	return map[string]int64{"cleared": response.GetCleared()}
}
