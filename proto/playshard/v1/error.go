package playshardv1

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Errorf returns an Error with a formatted message.
func Errorf(s Status, cause Cause, format string, args ...any) *Error {
	return &Error{Status: s, Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// Invalidf returns an InvalidRequest.
func Invalidf(format string, args ...any) *Error {
	return Errorf(Status_InvalidRequest, Cause_NO_CAUSE, format, args...)
}

// Unavailablef returns an InternalError that is retryable.
func Unavailablef(format string, args ...any) *Error {
	return Errorf(Status_InternalError, Cause_UNAVAILABLE, format, args...)
}

// NoUniverse reports that a universe does not exist.
func NoUniverse(id int64) *Error {
	return Errorf(Status_UnpublishedPlace, Cause_NO_CAUSE,
		"universe %d does not exist; create it with `playshard universe create %d`", id, id)
}

// ErrorFrom recovers the Error inside what a gRPC call returned. Any other failure becomes an
// InternalError, which is UNAVAILABLE if the node could not be reached in time.
func ErrorFrom(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if e, ok := detail.(*Error); ok {
			return e
		}
	}
	switch code := s.Code(); {
	case code == codes.Unavailable, code == codes.DeadlineExceeded, code == codes.Canceled,
		errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return Unavailablef("%s", s.Message())
	default:
		return Errorf(Status_InternalError, Cause_NO_CAUSE, "%s", s.Message())
	}
}

func (e *Error) Error() string {
	return e.Status.String() + ": " + e.Message
}

// Retryable reports whether the cluster failed to serve the call, as opposed to rejecting it.
func (e *Error) Retryable() bool {
	return e.Cause == Cause_UNAVAILABLE || e.Cause == Cause_OVERLOADED
}

// Throttled reports whether a request limit rejected the call.
func (e *Error) Throttled() bool {
	return e.Status == Status_TotalRequestsOverLimit ||
		e.Status == Status_DataStructureRequestsOverLimit ||
		e.Status == Status_PartitionRequestsOverLimit ||
		e.Status >= Status_StandardReadExperienceThrottled && e.Status <= Status_DatastoreThrottled
}

// Code returns the gRPC code that the error is sent with.
func (e *Error) Code() codes.Code {
	switch e.Cause {
	case Cause_BAD_KEY:
		return codes.Unauthenticated
	case Cause_ALREADY_EXISTS:
		return codes.AlreadyExists
	case Cause_UNAVAILABLE, Cause_OVERLOADED:
		return codes.Unavailable
	case Cause_NODE_FULL:
		return codes.ResourceExhausted
	case Cause_STALE_WRITE:
		return codes.FailedPrecondition
	}
	if e.Throttled() {
		return codes.ResourceExhausted
	}
	if e.Status >= Status_KeyNameEmpty && e.Status <= Status_InvalidExclusiveStartKey {
		return codes.InvalidArgument
	}
	switch e.Status {
	case Status_NoItemFound, Status_UnpublishedPlace, Status_DatastoreNotFound, Status_KeyNotFound:
		return codes.NotFound
	case Status_DatastoreDeleted:
		return codes.FailedPrecondition
	case Status_DataUpdateConflict:
		return codes.Aborted
	case Status_AccessDenied:
		return codes.PermissionDenied
	case Status_InvalidRequest, Status_ItemValueSizeTooLarge, Status_InvalidExpirationTime:
		return codes.InvalidArgument
	case Status_DataStructureItemsOverLimit, Status_DataStructureMemoryOverLimit, Status_TotalMemoryOverLimit, Status_StorageOverLimit:
		return codes.ResourceExhausted
	default:
		return codes.Internal
	}
}

// DataCode returns the number that Roblox gives a failed data-store call, or 0 if it gives none.
// Whatever the backend rejects is 502.
func (s Status) DataCode() int {
	switch s {
	case Status_Success, Status_InvalidTimestamp:
		return 0
	case Status_KeyNameEmpty:
		return 101
	case Status_KeyNameLimit:
		return 102
	case Status_ValueNotAllowed:
		return 103
	case Status_CantStoreValue:
		return 104
	case Status_ValueTooLarge:
		return 105
	case Status_PageSizeGreater, Status_PageSizeLesser:
		return 106
	case Status_MinMaxOrderInvalid:
		return 107
	case Status_AttributeSizeTooLarge:
		return 511
	case Status_UserIdLimitExceeded:
		return 512
	case Status_AttributeFormatError:
		return 513
	default:
		return 502
	}
}

// GRPCStatus lets a gRPC handler return an Error as it is.
func (e *Error) GRPCStatus() *status.Status {
	plain := status.New(e.Code(), e.Error())
	detailed, err := plain.WithDetails(e)
	if err != nil {
		return plain
	}
	return detailed
}

// WithLimit sets the value of the limit that the error is about, and returns e.
func (e *Error) WithLimit(limit int64) *Error {
	e.Limit = limit
	return e
}
