package devstate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// maxLatency is within the HTTP server's write timeout.
	maxLatency        = 30 * time.Second
	maxStructureBytes = 1024
	// maxCallCount bounds skip and times, so that their sum fits the counter in a slotValue.
	maxCallCount = 1_000_000_000
)

// The methods that have no callable descriptor.
const (
	WatchMethod     = "Watch"
	PublishMethod   = "Publish"
	SubscribeMethod = "Subscribe"
)

// GetMethodName returns the name of m in a fault.
func GetMethodName(m *method.Descriptor) string {
	if m.Family == method.DataStore {
		return "Data" + m.Name
	}
	return m.Name
}

// mayHaveUnknownOutcome has every method name, and is true for the writes that are not safe to repeat.
var mayHaveUnknownOutcome = func() map[string]bool {
	methods := map[string]bool{WatchMethod: false, PublishMethod: true, SubscribeMethod: false}
	for _, m := range method.All() {
		methods[GetMethodName(m)] = m.HasWriteID()
	}
	return methods
}()

// ParseFailure returns the failure that has a name such as unknown-applied or UNKNOWN_APPLIED.
func ParseFailure(name string) (pb.Fault_Failure, *pb.Error) {
	number := pb.Fault_Failure_value[strings.ToUpper(strings.ReplaceAll(name, "-", "_"))]
	if number == 0 {
		return 0, pb.Invalidf("failure is %.64q; it must be throttled, unavailable, unknown-applied or unknown-not-applied", name)
	}
	return pb.Fault_Failure(number), nil
}

// FormatFailure returns a name such as unknown-applied, or "" for no failure.
func FormatFailure(failure pb.Fault_Failure) string {
	if failure == pb.Fault_NO_FAILURE {
		return ""
	}
	return strings.ToLower(strings.ReplaceAll(failure.String(), "_", "-"))
}

func isUnknownOutcome(failure pb.Fault_Failure) bool {
	return failure == pb.Fault_UNKNOWN_APPLIED || failure == pb.Fault_UNKNOWN_NOT_APPLIED
}

// normalizeFault checks a caller's fault, and returns a copy that has only the fields that a caller sets.
func normalizeFault(given *pb.Fault) (*pb.Fault, error) {
	given = cmp.Or(given, &pb.Fault{})
	f := &pb.Fault{
		Failure: given.Failure, LatencyMs: given.LatencyMs, Structure: given.Structure,
		Skip: given.Skip, Times: given.Times, Percent: given.Percent,
	}
	names := slices.Sorted(maps.Keys(mayHaveUnknownOutcome))
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, given.Method) }); i >= 0 {
		f.Method = names[i]
	}
	switch {
	case pb.Fault_Failure_name[int32(f.Failure)] == "":
		return nil, pb.Invalidf("failure is %d; it must be THROTTLED, UNAVAILABLE, UNKNOWN_APPLIED or UNKNOWN_NOT_APPLIED", f.Failure)
	case f.LatencyMs < 0 || f.LatencyMs > maxLatency.Milliseconds():
		return nil, pb.Invalidf("latency is %d ms; it must be 0 to %s", f.LatencyMs, maxLatency).WithLimit(maxLatency.Milliseconds())
	case f.Failure == pb.Fault_NO_FAILURE && f.LatencyMs == 0:
		return nil, pb.Invalidf("a fault needs a failure, a latency of at least 1 ms, or both")
	case f.Method == "" && given.Method != "":
		return nil, pb.Invalidf("method is %.64q; it must be one of %s", given.Method, strings.Join(names, ", "))
	case f.Method != "" && isUnknownOutcome(f.Failure) && !mayHaveUnknownOutcome[f.Method]:
		return nil, pb.Invalidf("%s writes nothing or is safe to repeat, so its outcome cannot be unknown", f.Method)
	case len(f.Structure) > maxStructureBytes || !utf8.ValidString(f.Structure):
		return nil, pb.Invalidf("structure has %d bytes; it must be valid UTF-8 of at most %d bytes", len(f.Structure), maxStructureBytes)
	case f.Skip < 0 || f.Skip > maxCallCount:
		return nil, pb.Invalidf("skip is %d; it must be 0 to %d", f.Skip, maxCallCount)
	case f.Times != nil && (*f.Times < 1 || *f.Times > maxCallCount):
		return nil, pb.Invalidf("times is %d; it must be 1 to %d, or absent for no limit", *f.Times, maxCallCount)
	case f.Percent == nil || *f.Percent > 0 && *f.Percent <= 100:
		return f, nil
	default:
		return nil, pb.Invalidf("percent is %v; it must be above 0 and at most 100", *f.Percent)
	}
}
