package api

import (
	"context"
	"crypto/rand"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/playshard/playshard/proto/partition"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// DeriveWriteID returns the same write id for the same parts. It serves callers that keep no sequence and know no
// cluster time.
func DeriveWriteID(parts ...string) *pb.WriteId {
	digest := xxhash.New()
	for _, part := range parts {
		_, _ = digest.WriteString(strconv.Itoa(len(part)) + ":" + part) // A Digest returns no error.
	}
	return &pb.WriteId{Client: digest.Sum64() | 1, Sequence: 1, FirstAttemptMs: undatedMs}
}

// KeyClaim binds an idempotency key of a universe to one request for peerv1.WriteRetention. It is stored in the
// memory group that the key hashes to, so every node finds it whichever structure the request names.
type KeyClaim struct {
	// IsRetry reports that an earlier attempt of the request created the claim.
	IsRetry bool
	// HasResponse reports that an earlier attempt recorded Response.
	HasResponse bool
	Response    string

	session *Session
	op      *peerv1.Op
}

// ClaimKey claims idempotencyKey for the request with this fingerprint. It fails if a different request has the
// key. The caller must already be authorized for universe.
func (s *Session) ClaimKey(ctx context.Context, universe int64, idempotencyKey string, fingerprint uint64) (*KeyClaim, *pb.Error) {
	id, attemptID := DeriveWriteID("claim", idempotencyKey), rand.Text()
	claim := &KeyClaim{session: s, op: &peerv1.Op{
		Billing: peerv1.Op_FREE, Universe: universe, Client: id.Client, Sequence: id.Sequence, Generation: fingerprint, Key: attemptID,
		Partition: partition.Of(s.service.cfg.Routes.Table().PartitionCount, universe, pb.Scope_LIVE, pb.Kind_HASH_MAP, "", idempotencyKey),
	}}
	result, err := claim.runOp(ctx, peerv1.Verb_CLAIM_KEY, "")
	switch {
	case err != nil:
		err.OutcomeUnknown = false // The request itself has not been sent.
		return nil, err
	case result.Version != fingerprint:
		return nil, pb.Errorf(pb.Status_InvalidRequest, pb.Cause_IDEMPOTENCY_KEY_REUSED,
			"the idempotency key %.64q was used for a different request; give each operation a new key", idempotencyKey)
	case result.Found:
		claim.HasResponse, claim.Response = true, result.Key
	}
	claim.IsRetry = result.Found || result.Key != attemptID
	return claim, nil
}

// RecordResponse stores the response for later attempts. If it fails, they see an interrupted attempt.
func (c *KeyClaim) RecordResponse(ctx context.Context, response string) {
	if _, err := c.runOp(ctx, peerv1.Verb_RECORD_RESPONSE, response); err != nil {
		c.session.service.cfg.Logger.Debug("cannot record the response for an idempotency key", "error", err)
	}
}

// Release frees the key of a request that changed nothing, unless the request has had another attempt. If it fails,
// the claim expires as usual.
func (c *KeyClaim) Release(ctx context.Context) {
	if c.IsRetry {
		return
	}
	if _, err := c.runOp(ctx, peerv1.Verb_RELEASE_KEY, ""); err != nil {
		c.session.service.cfg.Logger.Debug("cannot release an idempotency key", "error", err)
	}
}

func (c *KeyClaim) runOp(ctx context.Context, verb peerv1.Verb, value string) (*peerv1.Result, *pb.Error) {
	op := c.op.CloneVT()
	op.Verb, op.Value = verb, value
	c.session.service.cfg.Dispatcher.DateWrite(op)
	result := c.session.sender.Run(ctx, op)
	return result, convertResultToError(op, result)
}
