package api

import (
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
)

// convertResultToError returns the error that a caller sees for a result, or nil for a success.
func convertResultToError(op *peerv1.Op, result *peerv1.Result) *pb.Error {
	if result.Code == peerv1.Code_OK {
		return nil
	}
	err := buildResultError(op, result)
	err.Units = result.Units
	return err
}

func buildResultError(op *peerv1.Op, result *peerv1.Result) *pb.Error {
	if err := buildDataError(op, result); err != nil {
		return err
	}
	if err := buildVerbError(op, result.Code); err != nil {
		return err
	}
	switch result.Code {
	case peerv1.Code_REJECTED:
		return result.Error.CloneVT() // One rejection may serve many calls.
	case peerv1.Code_NOT_FOUND:
		return pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "key %q does not exist", op.Key)
	case peerv1.Code_EXISTS:
		return pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_ALREADY_EXISTS, "key %q already exists", op.Key)
	case peerv1.Code_VERSION_MISMATCH:
		return pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_VERSION_MISMATCH,
			"key %q no longer has version %d", op.Key, op.Condition.GetVersion())
	case peerv1.Code_NO_VALUE:
		return pb.Invalidf("value is required, because key %q is new", op.Key)
	case peerv1.Code_TOO_MANY_ITEMS:
		return newStructureLimitError(op, pb.Status_DataStructureItemsOverLimit, pb.Cause_STRUCTURE_ITEMS, op.MaxItems, "items")
	case peerv1.Code_STRUCTURE_FULL:
		return newStructureLimitError(op, pb.Status_DataStructureMemoryOverLimit, pb.Cause_STRUCTURE_BYTES, op.MaxBytes, "bytes")
	case peerv1.Code_STALE:
		return dispatch.NewStaleWriteError()
	case peerv1.Code_ABANDONED:
		return pb.Errorf(pb.Status_InternalError, pb.Cause_STALE_WRITE, "the read was abandoned")
	default:
		return pb.Errorf(pb.Status_InternalError, pb.Cause_NO_CAUSE, "unexpected result %s", result.Code)
	}
}

func newStructureLimitError(op *peerv1.Op, status pb.Status, cause pb.Cause, limit int64, unit string) *pb.Error {
	kind := strings.ReplaceAll(strings.ToLower(op.Kind.String()), "_", " ")
	err := pb.Errorf(status, cause, "%s %q would go over its limit of %d %s", kind, op.Name, limit, unit)
	err.Limit, err.Structure, err.Partition = limit, op.Name, new(op.Partition)
	return err
}

// buildVerbError is buildResultError for the codes whose meaning depends on the verb. It returns nil for others.
func buildVerbError(op *peerv1.Op, code peerv1.Code) *pb.Error {
	switch verb := op.Verb; {
	case verb == peerv1.Verb_INCREMENT && (code == peerv1.Code_NOT_A_NUMBER || code == peerv1.Code_OVERFLOW):
		return buildIncrementError(op, code)
	case (verb == peerv1.Verb_RENEW || verb == peerv1.Verb_UNLOCK) && code == peerv1.Code_VERSION_MISMATCH:
		return pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_LOCK_NOT_HELD,
			"token %d does not hold lock %q: it has expired or was released", op.Condition.GetVersion(), op.Key)
	case verb == peerv1.Verb_EXTEND && code == peerv1.Code_NOT_FOUND:
		return pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "the read hides no items: its time has run out, or they are gone")
	default:
		return nil
	}
}

// buildDataError is buildResultError for the codes that are specific to data stores, or have another meaning
// there. It returns nil for other codes.
func buildDataError(op *peerv1.Op, result *peerv1.Result) *pb.Error {
	if op.Data == nil {
		return nil
	}
	var err *pb.Error
	switch result.Code {
	case peerv1.Code_NOT_FOUND:
		err = pb.Errorf(pb.Status_KeyNotFound, pb.Cause_NO_CAUSE, "key %q does not exist", op.Key)
	case peerv1.Code_VERSION_MISMATCH:
		err = pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_VERSION_MISMATCH, "key %q does not have the version that the write requires", op.Key)
	case peerv1.Code_NOT_A_NUMBER:
		err = pb.Errorf(pb.Status_ValueNotAllowed, pb.Cause_NOT_A_NUMBER, "the value of key %q is not a 64-bit integer", op.Key)
	case peerv1.Code_OVERFLOW:
		err = pb.Errorf(pb.Status_ValueNotAllowed, pb.Cause_OVERFLOW, "adding %d to key %q would overflow 64 bits", op.Data.Number, op.Key)
	case peerv1.Code_STORE_DELETED:
		err = pb.Errorf(pb.Status_DatastoreDeleted, pb.Cause_NO_CAUSE, "data store %q is deleted; undelete it to use it", op.Name)
	case peerv1.Code_HISTORY_FULL:
		err = pb.Errorf(pb.Status_StorageOverLimit, pb.Cause_UNIVERSE_HISTORY,
			"the replaced versions of universe %d take %d bytes in one group, which is more than its share of a node's disk; "+
				"writes that add data are rejected until versions expire, or an operator adds disk space or runs `playshard universe purge-versions`",
			op.Universe, result.Bytes)
	case peerv1.Code_NO_STORE:
		return newNoStoreError(op.Name)
	default:
		return nil
	}
	err.Structure, err.Key = op.Name, op.Key
	return err
}

func newNoStoreError(name string) *pb.Error {
	err := pb.Errorf(pb.Status_DatastoreNotFound, pb.Cause_NO_CAUSE, "data store %q does not exist", name)
	err.Structure = name
	return err
}

func buildIncrementError(op *peerv1.Op, code peerv1.Code) *pb.Error {
	subject, bounds := "sort key", "numbers must stay below 2^53 in size"
	if op.Kind == pb.Kind_HASH_MAP {
		subject, bounds = "value", "integers must fit 64 bits, other "+bounds+", and the sum must fit the limit on values"
	}
	if code == peerv1.Code_NOT_A_NUMBER {
		return pb.Errorf(pb.Status_InvalidRequest, pb.Cause_NOT_A_NUMBER, "the %s of key %q is not a number", subject, op.Key)
	}
	return pb.Errorf(pb.Status_InvalidRequest, pb.Cause_OVERFLOW, "adding %s to the %s of key %q would overflow: %s", op.Merge.GetDelta(), subject, op.Key, bounds)
}

// NewOverloadError returns the error for a count of subject that has reached limit.
func NewOverloadError(limit int64, subject string) *pb.Error {
	return pb.Errorf(pb.Status_InternalError, pb.Cause_OVERLOADED, "%d %s, which is the limit", limit, subject).WithLimit(limit)
}

func newBadKeyError(format string, args ...any) *pb.Error {
	return pb.Errorf(pb.Status_AccessDenied, pb.Cause_BAD_KEY, format, args...)
}

func newPermissionError(format string, args ...any) *pb.Error {
	return pb.Errorf(pb.Status_AccessDenied, pb.Cause_NOT_PERMITTED, format, args...)
}

func newStoreAccessError(name string) *pb.Error {
	return newPermissionError("the API key does not cover data store %.64q", name)
}

func newMissingPermissionError(permission pb.Permission, action string) *pb.Error {
	return newPermissionError("the API key lacks the permission %s, which it needs to %s", permission, action)
}
