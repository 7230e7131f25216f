package memstore

import (
	"strings"

	"github.com/playshard/playshard/node/dedup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// A claim binds an idempotency key to one request. It is the outcome of a write id that is derived from the key,
// so it expires, counts against the retry budget and is saved like any other outcome. Its version is the
// request's fingerprint. Its key is the id of the attempt that created it or, once found is set, the response. Its code
// is EXISTS once a second attempt has seen it. That attempt may be applied, so the first can no longer release the claim.

func isClaimVerb(verb peerv1.Verb) bool {
	return verb == peerv1.Verb_CLAIM_KEY || verb == peerv1.Verb_RECORD_RESPONSE || verb == peerv1.Verb_RELEASE_KEY
}

// applyClaim executes an Op for which isClaimVerb holds.
func applyClaim(op *peerv1.Op, slot *dedup.Slot[outcome], tag uint16) *peerv1.Result {
	claim := slot.GetEarlierResult()
	isPending := claim != nil && !claim.found && claim.version == op.Generation
	isOwnClaim := isPending && claim.detail != nil && claim.detail.key == op.Key
	switch op.Verb {
	case peerv1.Verb_CLAIM_KEY:
		if claim == nil {
			claim = &outcome{version: op.Generation, detail: &outcomeDetail{key: strings.Clone(op.Key)}, tag: tag}
			slot.StoreResult(*claim)
		} else if isPending && !isOwnClaim {
			claim.code = peerv1.Code_EXISTS // In place, so that the claim's size and deadline stay the same.
		}
		result := claim.toResult()
		result.Code = peerv1.Code_OK
		return result
	case peerv1.Verb_RECORD_RESPONSE:
		if claim == nil || isPending {
			response := newOutcome(&peerv1.Result{Version: op.Generation, Found: true, Key: strings.Clone(op.Value)})
			response.tag = tag
			slot.StoreResult(response)
		}
	default:
		if claim == nil || isOwnClaim && claim.code == peerv1.Code_OK {
			slot.DropSession()
		}
	}
	return newResult(peerv1.Code_OK)
}
