package opencloud

import (
	"cmp"
	"net/http"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// errorBodyV1 adds to an error what the clients of v1 read.
type errorBodyV1 struct {
	errorBody
	ErrorDetails [1]errorDetailV1 `json:"errorDetails"`
}

type errorDetailV1 struct {
	ErrorDetailType    string `json:"errorDetailType"`
	DatastoreErrorCode string `json:"datastoreErrorCode"`
}

// v1Codes are all Roblox's, because rbxcloud cannot parse an error that has any other.
var v1Codes = map[pb.Status]string{
	pb.Status_AccessDenied:             "InsufficientScope",
	pb.Status_UnpublishedPlace:         "Forbidden",
	pb.Status_ValueNotAllowed:          "ContentNotJson",
	pb.Status_CantStoreValue:           "ContentNotJson",
	pb.Status_ValueTooLarge:            "ContentTooBig",
	pb.Status_AttributeSizeTooLarge:    "InvalidAttributes",
	pb.Status_AttributeFormatError:     "InvalidAttributes",
	pb.Status_UserIdLimitExceeded:      "InvalidUserIds",
	pb.Status_InvalidExclusiveStartKey: "InvalidCursor",
	pb.Status_DatastoreNotFound:        "DatastoreNotFound",
	pb.Status_KeyNotFound:              "EntryNotFound",
}

var defaultSizes = pb.DefaultLimits().DataSizes()

// recordV1Error is recordError that also sets the v1 error code.
func (r *dataRequest) recordV1Error(v1Code string, err *pb.Error) {
	if r.err == nil {
		r.err, r.v1Code = err, v1Code
	}
}

func (r *dataRequest) writeErrorV1() {
	status, body := toHTTPError(r.err).status, buildErrorBody(r.err)
	switch {
	case r.err.Cause == pb.Cause_BAD_KEY:
		writeError(r.writer, r.err)
		return
	case r.err.Status == pb.Status_DataUpdateConflict:
		status, body.Code, body.Error = http.StatusPreconditionFailed, failedPrecondition, failedPrecondition
	}
	detail := errorDetailV1{"DatastoreErrorInfo", cmp.Or(r.v1Code, r.inferV1Code(), "Unknown")}
	writeJSON(r.writer, status, errorBodyV1{body, [1]errorDetailV1{detail}})
}

// inferV1Code returns the v1 error code for an error that came from the router.
func (r *dataRequest) inferV1Code() string {
	badName := r.err.Status == pb.Status_KeyNameEmpty || r.err.Status == pb.Status_KeyNameLimit
	switch {
	case r.err.Throttled():
		return "TooManyRequests"
	case r.err.Cause == pb.Cause_NOT_A_NUMBER:
		return "ExistingValueNotNumeric"
	case r.err.Cause == pb.Cause_OVERFLOW:
		return "IncrementValueTooLarge"
	case badName && defaultSizes.CheckStore(r.name) != nil:
		return "InvalidDataStoreName"
	case (badName || r.err.Status == pb.Status_InvalidRequest) && r.storeScope != "" && defaultSizes.CheckScope(r.storeScope) != nil:
		return "InvalidDataStoreScope"
	case badName:
		return "InvalidEntryKey"
	}
	return v1Codes[r.err.Status]
}
