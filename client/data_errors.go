package client

import (
	"errors"

	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// One sentinel for each status of the data stores, to use with errors.Is.
var (
	ErrKeyNameEmpty             error = statusError(pb.Status_KeyNameEmpty)
	ErrKeyNameLimit             error = statusError(pb.Status_KeyNameLimit)
	ErrValueNotAllowed          error = statusError(pb.Status_ValueNotAllowed)
	ErrCantStoreValue           error = statusError(pb.Status_CantStoreValue)
	ErrValueTooLarge            error = statusError(pb.Status_ValueTooLarge)
	ErrPageSizeGreater          error = statusError(pb.Status_PageSizeGreater)
	ErrPageSizeLesser           error = statusError(pb.Status_PageSizeLesser)
	ErrMinMaxOrderInvalid       error = statusError(pb.Status_MinMaxOrderInvalid)
	ErrAttributeSizeTooLarge    error = statusError(pb.Status_AttributeSizeTooLarge)
	ErrUserIDLimitExceeded      error = statusError(pb.Status_UserIdLimitExceeded)
	ErrAttributeFormatError     error = statusError(pb.Status_AttributeFormatError)
	ErrInvalidTimestamp         error = statusError(pb.Status_InvalidTimestamp)
	ErrInvalidExclusiveStartKey error = statusError(pb.Status_InvalidExclusiveStartKey)

	ErrStandardReadExperienceThrottled   error = statusError(pb.Status_StandardReadExperienceThrottled)
	ErrStandardWriteExperienceThrottled  error = statusError(pb.Status_StandardWriteExperienceThrottled)
	ErrStandardListExperienceThrottled   error = statusError(pb.Status_StandardListExperienceThrottled)
	ErrStandardRemoveExperienceThrottled error = statusError(pb.Status_StandardRemoveExperienceThrottled)
	ErrOrderedReadExperienceThrottled    error = statusError(pb.Status_OrderedReadExperienceThrottled)
	ErrOrderedWriteExperienceThrottled   error = statusError(pb.Status_OrderedWriteExperienceThrottled)
	ErrOrderedListExperienceThrottled    error = statusError(pb.Status_OrderedListExperienceThrottled)
	ErrOrderedRemoveExperienceThrottled  error = statusError(pb.Status_OrderedRemoveExperienceThrottled)
	ErrKeyThrottled                      error = statusError(pb.Status_KeyThrottled)
	ErrDatastoreThrottled                error = statusError(pb.Status_DatastoreThrottled)
	ErrStorageOverLimit                  error = statusError(pb.Status_StorageOverLimit)
	ErrDatastoreDeleted                  error = statusError(pb.Status_DatastoreDeleted)
	ErrDatastoreNotFound                 error = statusError(pb.Status_DatastoreNotFound)
	ErrKeyNotFound                       error = statusError(pb.Status_KeyNotFound)
)

// ErrQueueFull matches a data-store call that was dropped because its queue in the client was full.
var ErrQueueFull = ratelimit.ErrQueueFull

const (
	codeClosed          = 401
	codeRejected        = 502
	codeNoEntry         = 503
	codeMalformed       = 504
	codeMalformedSorted = 505
)

// engineMethod is the error of one method when its queue is full.
type engineMethod struct {
	code int
	name string
}

var (
	methodGet           = engineMethod{ratelimit.GetDroppedCode, "GetAsyncThrottle"}
	methodSet           = engineMethod{ratelimit.SetDroppedCode, "SetAsyncThrottle"}
	methodIncrement     = engineMethod{ratelimit.IncrementDroppedCode, "IncreAsyncThrottle"}
	methodUpdate        = engineMethod{ratelimit.UpdateDroppedCode, "UpdateAsyncThrottle"}
	methodTransform     = engineMethod{ratelimit.UpdateDroppedCode, "TransformThrottle"}
	methodGetSorted     = engineMethod{ratelimit.GetSortedDroppedCode, "GetSortedThrottle"}
	methodRemove        = engineMethod{ratelimit.RemoveDroppedCode, "RemoveAsyncThrottle"}
	methodGetVersion    = engineMethod{name: "GetVersionAsyncThrottle"}
	methodGetVersionAt  = engineMethod{name: "GetVersionAtTimeAsyncThrottle"}
	methodListStores    = engineMethod{name: "ListDataStoresAsyncThrottle"}
	methodListKeys      = engineMethod{name: "ListKeysAsyncThrottle"}
	methodListVersions  = engineMethod{name: "ListVersionsAsyncThrottle"}
	methodRemoveVersion = engineMethod{name: "RemoveVersionAsyncThrottle"}
)

// newLocalRejection returns the error of a call that the client's limiter rejected with cause.
func (m engineMethod) newLocalRejection(r ratelimit.Request, cause error) error {
	reason := RequestType(ratelimit.GetPoolBucket(r.Pool)).String() + "GameServerThrottled"
	var e *Error
	switch {
	case errors.Is(cause, ratelimit.ErrQueueFull):
		e = newErrorf(pb.Status_RequestThrottled, "not sent: %w, with %d requests waiting", cause, ratelimit.QueueSize)
		e.Code, e.Name, e.Reason, e.Limit = m.code, m.name, reason, ratelimit.QueueSize
	case errors.Is(cause, ratelimit.ErrOverCeiling):
		e = newErrorf(pb.Status_RequestThrottled, "not sent: it costs %d, which is more than this game server's %s budget can hold",
			r.Cost, RequestType(r.Bucket))
		e.Name = reason
	case errors.Is(cause, ratelimit.ErrSlowTransform):
		e = newLocalErrorf(pb.Status_InvalidRequest, "not sent: the transform of an update of key %q has run for %s; "+
			"a transform must be quick, and must not write its own key", r.Key, ratelimit.MaxTransformTime)
	case errors.Is(cause, ratelimit.ErrClosed):
		return annotateDataError(ErrClosed)
	default:
		return cause
	}
	e.Structure, e.Key = r.Store, r.Key
	return e
}

// annotateLocalError sets the Code and the Name of an error that the client detected itself.
func annotateLocalError(e *Error) *Error {
	e.Name = e.Status.String()
	if code := e.Status.DataCode(); code != codeRejected {
		e.Code = code
	}
	return e
}

func newLocalErrorf(s pb.Status, format string, args ...any) *Error {
	return annotateLocalError(newErrorf(s, format, args...))
}

// annotateDataError sets the Code and the Name of a sent call's error. A context's error is returned unchanged.
func annotateDataError(err error) error {
	if errors.Is(err, ErrClosed) {
		e := newErrorf(pb.Status_AccessDenied, "%w", err)
		e.Code, e.Name = codeClosed, "DataModelNoAccess"
		return e
	}
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	if e.Status.DataCode() != codeRejected {
		return annotateLocalError(e)
	}
	e.Code, e.Name, e.Reason = codeRejected, "RequestRejected", e.Status.String()
	switch e.Status {
	case pb.Status_InternalError:
		e.Reason = "InternalServerError"
	case pb.Status_UnpublishedPlace:
		e.Reason = "InvalidUniverse"
	}
	return e
}

// newMalformedError returns the error for a successful reply that has no response for call.
func newMalformedError(call *pb.DataCall) error {
	if method.OfData(call).Kind == pb.Kind_ORDERED_DATA_STORE {
		return newBadResponseError(call, codeMalformedSorted, "the node's response is malformed")
	}
	return newBadResponseError(call, codeMalformed, "the node's response is malformed")
}

func newBadResponseError(call *pb.DataCall, code int, message string) error {
	e := annotateLocalError(newError(&pb.Error{Status: pb.Status_InternalError, Message: message, OutcomeUnknown: method.OfData(call).Writes}))
	e.Code = code
	return e
}

// convertEncodeError gives an error of encodeValue the data-store status s.
func convertEncodeError(err error, s pb.Status) error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	e.Status, e.wire.Status = s, s
	return annotateLocalError(e)
}
