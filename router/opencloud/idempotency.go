package opencloud

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json/jsontext"
	"net/http"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

const (
	idempotencyKeyHeader   = "Idempotency-Key"
	maxIdempotencyKeyBytes = 256
)

// retryPolicy says how a route makes requests with the same Idempotency-Key apply once.
type retryPolicy uint8

const (
	// rejectKey is for a write that has no other policy.
	rejectKey retryPolicy = iota
	// ignoreKey is for a read, which is safe to repeat without a key, and for a route that handles the key itself.
	ignoreKey
	// useWriteID gives the route's calls a write id that is derived from the key, so that the group which applies
	// a write also detects its copies.
	useWriteID
	// recordOrRepeat stores the response with the key's claim, and runs the request again if an earlier attempt
	// stored none. It suits a write that sets a state. The response must be small, and have the status 200.
	recordOrRepeat
	// recordOrFail is recordOrRepeat, but fails with an unknown outcome instead of running the request again.
	recordOrFail
)

// selectRetryPolicy returns the policy of a route that serves apiMethod.
func selectRetryPolicy(apiMethod *method.Descriptor) retryPolicy {
	switch {
	case !apiMethod.Writes:
		return ignoreKey
	case apiMethod.HasWriteID():
		return useWriteID
	default:
		return recordOrRepeat
	}
}

func (r Route) withRetryPolicy(policy retryPolicy) Route {
	r.retryPolicy = policy
	return r
}

// Writes reports whether the route can change anything.
func (r Route) Writes() bool { return r.retryPolicy != ignoreKey }

// callOnce returns the response of route, and applies the route's retryPolicy if the request has a key.
func (r *request) callOnce(steps familySteps, route *Route, params pathParams) any {
	if !route.Writes() {
		return steps.callEndpoint(route)
	}
	key := r.parseIdempotencyKey()
	if key != "" && route.retryPolicy == rejectKey {
		r.rejectInvalidf("this route does not support the %s header", idempotencyKeyHeader)
	}
	if key == "" || r.err != nil {
		return steps.callEndpoint(route)
	}
	// A caller that disconnects is likely to retry, so its claim must not be left without a response.
	detached, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), writeTimeout)
	defer cancel()
	isRecorded := route.retryPolicy != useWriteID
	if isRecorded {
		r.ctx = detached
	}
	r.idempotencyKey, r.fingerprint = key, r.computeFingerprint(route, params)
	claim, err := r.session.ClaimKey(r.ctx, r.universe, key, r.fingerprint)
	switch {
	case err != nil:
		r.recordCallError(err)
		return nil
	case claim.HasResponse && claim.Response == "":
		return emptyResponse(http.StatusOK)
	case claim.HasResponse:
		return jsontext.Value(claim.Response)
	case claim.IsRetry && route.retryPolicy == recordOrFail:
		r.recordError(newUnfinishedAttemptError(key))
		return nil
	}
	r.isRetry = claim.IsRetry
	response := steps.callEndpoint(route)
	r.err = r.markEarlierAttempt(r.err)
	switch {
	case r.err == nil && isRecorded:
		recordResponse(detached, claim, response)
	case r.err == nil || r.err == errCancelled || r.err.OutcomeUnknown:
	default:
		claim.Release(detached)
	}
	return response
}

// markEarlierAttempt returns err, with an unknown outcome if it kept a retry from reaching the earlier attempt's result.
func (r *request) markEarlierAttempt(err *pb.Error) *pb.Error {
	if r.isRetry && err != nil && err != errCancelled && (err.Throttled() || err.Code() == codes.Unavailable) {
		err = err.CloneVT()
		err.OutcomeUnknown = true
	}
	return err
}

// parseIdempotencyKey returns "" for a request without the header.
func (r *request) parseIdempotencyKey() string {
	values := r.header[idempotencyKeyHeader]
	if len(values) == 0 {
		return ""
	}
	key := values[0]
	switch {
	case slices.ContainsFunc(values, func(value string) bool { return value != key }):
		r.rejectInvalidf("the %s header is given twice, with different values", idempotencyKeyHeader)
	case len(key) > maxIdempotencyKeyBytes:
		r.rejectInvalidf("the %s header has %d bytes; the limit is %d", idempotencyKeyHeader, len(key), maxIdempotencyKeyBytes)
	case key == "":
		r.rejectInvalidf("the %s header is empty; give it 1 to %d bytes, or omit it", idempotencyKeyHeader, maxIdempotencyKeyBytes)
	}
	return key
}

// computeFingerprint hashes every input of the request. The order of parameters and of body fields does not count.
func (r *request) computeFingerprint(route *Route, params pathParams) uint64 {
	digest := xxhash.New()
	addPart := func(part []byte) { // A Digest returns no error.
		_, _ = digest.Write(binary.AppendUvarint(nil, uint64(len(part))))
		_, _ = digest.Write(part)
	}
	for _, part := range []string{
		route.Method, route.Pattern, params.name, params.scope, params.id, r.query.Encode(),
		r.header.Get(userIDsHeader), r.header.Get(attributesHeader),
	} {
		addPart([]byte(part))
	}
	for _, name := range route.Inputs.Fields {
		addPart(r.getField(name))
	}
	addPart(r.bareValue)
	return digest.Sum64()
}

func recordResponse(ctx context.Context, claim *api.KeyClaim, response any) {
	var body bytes.Buffer
	if _, isEmpty := response.(emptyResponse); isEmpty || appendJSONLine(&body, response) == nil {
		claim.RecordResponse(ctx, body.String())
	}
}

func newUnfinishedAttemptError(key string) *pb.Error {
	err := pb.Errorf(pb.Status_DataUpdateConflict, pb.Cause_NO_CAUSE,
		"an earlier request with the idempotency key %s is in progress or was interrupted, and may have taken effect", quoteExcerpt(key))
	err.OutcomeUnknown = true
	return err
}

// setWriteID gives a write that has no id one that is derived from the request's idempotency key. The id also
// depends on the fingerprint, so a different request never gets this one's result, even after the claim has expired.
func (r *request) setWriteID(apiMethod *method.Descriptor, arguments proto.Message) {
	if id := apiMethod.WriteIDField(arguments); id != nil {
		*id = cmp.Or(*id, api.DeriveWriteID("write", r.idempotencyKey, strconv.FormatUint(r.fingerprint, 16)))
	}
}

// deriveReadWriteID returns the write id of the queue read that has this idempotency key. It omits the fingerprint,
// so that abandonRead needs only the key.
func (r *request) deriveReadWriteID(idempotencyKey string) *pb.WriteId {
	return api.DeriveWriteID("read", idempotencyKey, r.scope.String(), r.name)
}
