package devstate

import (
	"context"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const day = 24 * time.Hour

// MaxClockOffset bounds the sum of all advances. It keeps every time within the range of a time.Duration.
const MaxClockOffset = 36_500 * day

// ClockOffset returns the sum of all advances. A node adds it to both its wall clock and its monotonic clock, so
// that an advance is time that has passed and not a step.
func (s *State) ClockOffset() time.Duration { return time.Duration(s.shared.offsetNs.Load()) }

// AddClockOffset is AdvanceClock for a test in this process. It checks no limit.
func (s *State) AddClockOffset(d time.Duration) { s.shared.offsetNs.Add(int64(d)) }

// AdvanceClock adds the request's duration to the clock offset, and saves that.
func (s *State) AdvanceClock(ctx context.Context, r *pb.AdvanceClockRequest) error {
	_, err := s.applyOnce(ctx, r, func() (int64, error) {
		switch remainingMs := (MaxClockOffset - s.ClockOffset()).Milliseconds(); {
		case r.DurationMs < 1:
			return 0, pb.Invalidf("duration is %d ms; it must be at least 1 ms, because time cannot go back", r.DurationMs)
		case r.DurationMs > remainingMs:
			return 0, pb.Invalidf("duration is %d ms; the limit is %d ms, because all advances together may be %d days",
				r.DurationMs, remainingMs, MaxClockOffset/day).WithLimit(remainingMs)
		}
		s.AddClockOffset(time.Duration(r.DurationMs) * time.Millisecond)
		return 0, nil
	})
	if err != nil || s.file == nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "the clock has advanced, but its offset cannot be saved: %v", err)
	}
	return nil
}
