package opencloud

import (
	"net/http"
	"strconv"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// lock has its token as text, since one may be above 2^53.
type lock struct {
	Path       string `json:"path"`
	ID         string `json:"id"`
	Token      string `json:"token"`
	Owner      string `json:"owner"`
	ExpireTime string `json:"expireTime"`
}

func acquireLock(r *request) any {
	lockRequest := r.parseLockRequest()
	lockRequest.Owner = r.decodeString("owner", r.getField("owner"))
	response := r.executeCall(&pb.Call{Request: &pb.Call_LockAcquire{LockAcquire: lockRequest}}).GetLock()
	if response.GetToken() == 0 {
		r.recordError(pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_ALREADY_EXISTS,
			"lock %q is held by %.128q until %s", lockRequest.Key, response.GetOwner(), formatDeadline(response.GetExpiresAtMs())))
	}
	return r.buildLock(lockRequest.Key, response)
}

func renewLock(r *request) any {
	lockRequest := r.parseHeldLockRequest()
	return r.buildLock(lockRequest.Key, r.executeCall(&pb.Call{Request: &pb.Call_LockRenew{LockRenew: lockRequest}}).GetLock())
}

func releaseLock(r *request) any {
	lockRequest := r.parseHeldLockRequest()
	r.executeCall(&pb.Call{Request: &pb.Call_LockRelease{LockRelease: lockRequest}})
	return emptyResponse(http.StatusOK)
}

func (r *request) parseLockRequest() *pb.LockRequest {
	return &pb.LockRequest{Universe: r.universe, Scope: r.scope, Name: r.name, Key: r.parseNewID(), TtlMs: r.parseTTL()}
}

func (r *request) parseHeldLockRequest() *pb.LockRequest {
	lockRequest, text := r.parseLockRequest(), r.getFieldOrParam("token")
	var err error
	if lockRequest.Token, err = strconv.ParseUint(text, 10, 64); err != nil {
		r.rejectInvalidf("token is required, and must be the string of digits that acquiring the lock gave")
	}
	return lockRequest
}

func (r *request) buildLock(id string, response *pb.LockResponse) lock {
	return lock{
		Path: r.formatItemPath(hashMap.collection, id), ID: id,
		Token: formatEtag(response.GetToken()), Owner: response.GetOwner(), ExpireTime: formatDeadline(response.GetExpiresAtMs()),
	}
}
