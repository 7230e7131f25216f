package api

import (
	"time"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Outcome is the result of a call, or of one step of it.
type Outcome struct {
	// Space exists, but the caller may have been denied access to it.
	Space peerv1.Space
	// Universe is as the call found it. It may be deleted before the counts are read.
	Universe *pb.Universe
	// Method is what the call is charted as.
	Method *method.Descriptor
	Status pb.Status
	Cause  pb.Cause
	Units  uint32
	// Partial marks a step that spends units, and whose call is counted by another step: the read that starts an
	// Update attempt, or a continuation of a batch.
	Partial bool
	// Latency is zero for the attempts of a queue read that waited.
	Latency time.Duration
}

// Observer measures traffic. It is called on the request path, from many goroutines, and must not block.
type Observer interface {
	// Called is invoked for each call, on the call's entry node.
	Called(Outcome)
}

var processStart = time.Now()

// ReadUptime times calls with one read of the monotonic clock, where time.Now reads two clocks.
func ReadUptime() time.Duration { return time.Since(processStart) }
