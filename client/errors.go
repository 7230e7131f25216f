package client

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// One sentinel for each status, to use with errors.Is. Use errors.As and *Error for the details.
var (
	ErrNoItemFound                    error = statusError(pb.Status_NoItemFound)
	ErrDataUpdateConflict             error = statusError(pb.Status_DataUpdateConflict)
	ErrAccessDenied                   error = statusError(pb.Status_AccessDenied)
	ErrInvalidRequest                 error = statusError(pb.Status_InvalidRequest)
	ErrItemValueSizeTooLarge          error = statusError(pb.Status_ItemValueSizeTooLarge)
	ErrDataStructureItemsOverLimit    error = statusError(pb.Status_DataStructureItemsOverLimit)
	ErrDataStructureMemoryOverLimit   error = statusError(pb.Status_DataStructureMemoryOverLimit)
	ErrTotalMemoryOverLimit           error = statusError(pb.Status_TotalMemoryOverLimit)
	ErrDataStructureRequestsOverLimit error = statusError(pb.Status_DataStructureRequestsOverLimit)
	ErrPartitionRequestsOverLimit     error = statusError(pb.Status_PartitionRequestsOverLimit)
	ErrTotalRequestsOverLimit         error = statusError(pb.Status_TotalRequestsOverLimit)
	ErrInternalError                  error = statusError(pb.Status_InternalError)
	ErrInvalidExpirationTime          error = statusError(pb.Status_InvalidExpirationTime)
	ErrUnpublishedPlace               error = statusError(pb.Status_UnpublishedPlace)
	ErrTransformCallbackFailed        error = statusError(pb.Status_TransformCallbackFailed)
	ErrUpdateConflict                 error = statusError(pb.Status_UpdateConflict)
	ErrRequestThrottled               error = statusError(pb.Status_RequestThrottled)
)

var (
	// ErrThrottled matches a rejection under any request limit, by the cluster or by the client.
	ErrThrottled = errors.New("throttled")
	// ErrOutcomeUnknown matches the failure of a write that may have been applied, or may still be.
	// After any other failure, nothing was written.
	ErrOutcomeUnknown = errors.New("the write may or may not have been applied")
	// ErrClosed matches the failure of a call on a closed Client, Watch or Subscription.
	ErrClosed = errors.New("the client is closed")
)

type statusError pb.Status

func (s statusError) Error() string { return pb.Status(s).String() }

// NoPartition is the Error.Partition of a failure that concerns none.
const NoPartition = -1

// Error is a call that failed with a status. A call that its context or Close ended fails with the
// context's error or ErrClosed instead, but for a data store's on a closed client, which is both.
type Error struct {
	Status pb.Status
	// Cause distinguishes failures that share a status, such as a hot key and a hot partition.
	Cause   pb.Cause
	Message string
	// Limit is the value of the limit that rejected the call, if one did.
	Limit int64
	// Partition, Structure and Key identify what reached the limit, where it concerns them.
	Partition      int
	Structure, Key string
	// RetryAfter is the time until a request limit admits the call again.
	RetryAfter time.Duration

	// A data store's failure has the Code and the Name of Roblox's error table, such as 301 and
	// "GetAsyncThrottle". Code is 0 where the table has none. Reason is the server error behind a 502,
	// such as "KeyThrottled", or the budget behind a full queue.
	Code         int
	Name, Reason string

	wire    *pb.Error
	wrapped error
}

func newError(e *pb.Error) *Error {
	partition := NoPartition
	if e.Partition != nil {
		partition = int(*e.Partition)
	}
	return &Error{
		Status: e.Status, Cause: e.Cause, Message: e.Message, Limit: e.Limit,
		Partition: partition, Structure: e.Structure, Key: e.Key,
		RetryAfter: time.Duration(e.RetryAfterMs) * time.Millisecond, wire: e,
	}
}

// newErrorf returns an Error that the client raises itself. As with fmt.Errorf, %w wraps an error.
func newErrorf(s pb.Status, format string, args ...any) *Error {
	formatted := fmt.Errorf(format, args...)
	e := newError(&pb.Error{Status: s, Message: formatted.Error()})
	e.wrapped = errors.Unwrap(formatted)
	return e
}

func (e *Error) Error() string {
	text := cmp.Or(e.Name, e.Status.String())
	if e.Code != 0 {
		text = fmt.Sprintf("%d: %s", e.Code, text)
	}
	if e.Reason != "" {
		text += " (" + e.Reason + ")"
	}
	text += ": " + e.Message
	if e.wire.GetOutcomeUnknown() {
		text += " (" + ErrOutcomeUnknown.Error() + ")"
	}
	return text
}

// Is matches the sentinel of the error's status, ErrThrottled and ErrOutcomeUnknown.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrThrottled:
		return e.Status == pb.Status_RequestThrottled || (&pb.Error{Status: e.Status}).Throttled()
	case ErrOutcomeUnknown:
		return e.wire.GetOutcomeUnknown()
	default:
		return target == statusError(e.Status)
	}
}

// Unwrap returns the API's own *playshardv1.Error, and what a transform or encoding/json failed with.
func (e *Error) Unwrap() []error {
	var inside []error
	if e.wire != nil {
		inside = append(inside, e.wire)
	}
	if e.wrapped != nil {
		inside = append(inside, e.wrapped)
	}
	return inside
}
