package opencloud

import (
	"net/http"

	"google.golang.org/grpc/codes"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var errCancelled = pb.Unavailablef("the caller closed its connection")

// httpError is how a failure appears over HTTP.
type httpError struct {
	status int
	code   string
}

const (
	statusClientClosedRequest = 499
	failedPrecondition        = "FAILED_PRECONDITION"
)

var httpErrors = map[codes.Code]httpError{
	codes.InvalidArgument:   {http.StatusBadRequest, "INVALID_ARGUMENT"},
	codes.PermissionDenied:  {http.StatusForbidden, "PERMISSION_DENIED"},
	codes.NotFound:          {http.StatusNotFound, "NOT_FOUND"},
	codes.AlreadyExists:     {http.StatusConflict, "ALREADY_EXISTS"},
	codes.Aborted:           {http.StatusConflict, "ABORTED"},
	codes.ResourceExhausted: {http.StatusTooManyRequests, "RESOURCE_EXHAUSTED"},
	codes.Unavailable:       {http.StatusServiceUnavailable, "UNAVAILABLE"},
}

func toHTTPError(err *pb.Error) httpError {
	switch {
	case err == errCancelled:
		return httpError{statusClientClosedRequest, "CANCELLED"}
	case err.Status == pb.Status_UnpublishedPlace: // A 404 would read as "no such item".
		return httpErrors[codes.PermissionDenied]
	case err.Status == pb.Status_InvalidRequest: // Whatever its cause.
		return httpErrors[codes.InvalidArgument]
	case err.Status == pb.Status_DatastoreDeleted: // A 404 would read as "this player has no data".
		return httpError{http.StatusBadRequest, failedPrecondition}
	}
	if o, ok := httpErrors[err.Code()]; ok {
		return o
	}
	return httpError{http.StatusInternalServerError, "INTERNAL"}
}

// getErrorReason returns a server status. Open Cloud never names those that Roblox's engine raises itself.
func getErrorReason(err *pb.Error) pb.Status {
	switch err.Status {
	case pb.Status_InvalidExpirationTime:
		return pb.Status_InvalidRequest
	case pb.Status_UnpublishedPlace:
		return pb.Status_AccessDenied
	default:
		return err.Status
	}
}

type errorBody struct {
	Code    string         `json:"code"`
	Error   string         `json:"error"` // The code again, where some clients look for it.
	Message string         `json:"message"`
	Details [1]errorDetail `json:"details"`
}

type errorDetail struct {
	Reason         string  `json:"reason"`
	Cause          string  `json:"cause,omitempty"`
	Limit          int64   `json:"limit,omitempty"`
	Partition      *uint32 `json:"partition,omitempty"`
	Structure      string  `json:"structure,omitempty"`
	Key            string  `json:"key,omitempty"`
	OutcomeUnknown bool    `json:"outcomeUnknown,omitempty"`
}

func writeError(w http.ResponseWriter, err *pb.Error) {
	if err.Cause == pb.Cause_BAD_KEY {
		writeGatewayError(w, http.StatusUnauthorized, "Invalid API Key")
		return
	}
	writeJSON(w, toHTTPError(err).status, buildErrorBody(err))
}

func buildErrorBody(err *pb.Error) errorBody {
	detail := errorDetail{
		Reason: getErrorReason(err).String(), Limit: err.Limit, Partition: err.Partition,
		Structure: err.Structure, Key: err.Key, OutcomeUnknown: err.OutcomeUnknown,
	}
	if err.Cause != pb.Cause_NO_CAUSE {
		detail.Cause = err.Cause.String()
	}
	code := toHTTPError(err).code
	if err.Cause == pb.Cause_BAD_KEY { // Only in an event stream, where the gateway's 401 can no longer be sent.
		code = "UNAUTHENTICATED"
	}
	return errorBody{Code: code, Error: code, Message: err.Message, Details: [1]errorDetail{detail}}
}

// writeGatewayError responds as Roblox's gateway does for a request that reaches no service.
func writeGatewayError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, map[string]any{"errors": []any{map[string]any{"code": 0, "message": message}}})
}
