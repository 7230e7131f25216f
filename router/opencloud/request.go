package opencloud

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

// request is an authenticated REST request.
//
// It keeps its first error, after which executeCall sends nothing and the response is discarded. So an endpoint
// parses all of its arguments without checking each.
type request struct {
	ctx     context.Context
	writer  http.ResponseWriter
	session *api.Session

	universe int64
	scope    pb.Scope
	name, id string
	header   http.Header
	query    url.Values
	fields   []bodyField
	// bareValue is the body of a route that has no fields around its value.
	bareValue []byte
	// body reserves memory for the body.
	body reservation

	// idempotencyKey is set, with the request's fingerprint, for a write that has one.
	idempotencyKey string
	fingerprint    uint64
	// isRetry says that an earlier attempt had the same idempotencyKey.
	isRetry bool

	longRequests    *fair.Pool
	holdsConnection bool

	units uint64 // The cost of the memory-store calls so far.
	err   *pb.Error
}

// holdConnection counts a request that may last indefinitely against its universe's share of the
// port, or fails the request.
func (r *request) holdConnection() {
	if r.holdsConnection = r.longRequests.TryAcquire(r.universe, 1); !r.holdsConnection {
		r.recordError(fair.NewRejection(r.universe, r.longRequests.Limit(), "HTTP connections for watches and waiting reads at this node"))
	}
}

func (r *request) releaseResources() {
	r.body.releaseBytes()
	if r.holdsConnection {
		r.longRequests.Release(r.universe, 1)
	}
}

func (r *request) recordError(err *pb.Error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *request) rejectInvalidf(format string, args ...any) {
	r.recordError(pb.Invalidf(format, args...))
}

// authorizeRoute sets the universe, and reports whether the key has the permission of route there.
func (r *request) authorizeRoute(universe string, route *Route) bool {
	if route.Permission == devPermission {
		r.recordError(r.session.PermitDev())
	} else if r.parseUniverse(universe); r.err == nil {
		r.recordError(r.session.Permit(r.universe, route.Permission))
	}
	return r.err == nil
}

func (r *request) callEndpoint(route *Route) any {
	defer r.body.releaseBytes() // Before the response is sent, so that a slow reader does not hold a large-body slot.
	return route.serve(r)
}

func (r *request) getQuota(service *api.Service, route *Route) (q quota) {
	if route.isMessaging {
		return quota{isUnknown: true, limit: r.err.GetLimit()}
	}
	q.limit, q.remaining, q.resetIn = service.GetRequestQuota(peerv1.Space{Universe: r.universe, Scope: r.scope})
	return q
}

func (r *request) writeFailure() { writeError(r.writer, r.err) }

// readBody sets bareValue or fields from the body of from, unless the request has failed.
func (r *request) readBody(from *http.Request, in *Inputs) {
	if r.err != nil {
		return
	}
	r.body.universe = r.universe
	text, err := r.body.readBody(from)
	r.recordError(err)
	if in.hasBareValue {
		r.bareValue = text
	} else {
		r.parseBody(trimBOM(text), in)
	}
}

func (r *request) parseUniverse(text string) {
	id, err := strconv.ParseUint(text, 10, 63)
	if err != nil || id == 0 {
		r.rejectInvalidf("the universe id must be a positive 64-bit integer, not %s", quoteExcerpt(text))
	}
	r.universe = int64(id)
}

// executeCall runs a call. It returns nil, whose getters give zero values, if the request has failed.
func (r *request) executeCall(call *pb.Call) *pb.Reply {
	if r.err != nil {
		return nil
	}
	if r.idempotencyKey != "" {
		r.setWriteID(method.Unwrap(call))
	}
	reply := r.session.Do(r.ctx, call)
	r.units += uint64(reply.Units())
	r.writer.Header()[pb.UnitsHeader] = []string{strconv.FormatUint(r.units, 10)}
	err := reply.GetError()
	if err == nil {
		err = r.session.ReserveResponse(r.ctx, copiesPerBody*int64(reply.SizeVT()))
	}
	if err != nil {
		r.recordCallError(err)
		return nil
	}
	return reply
}

// executeControl is executeCall for a method of the Control service.
func executeControl[In, Out any](r *request, controlMethod func(context.Context, *In) (*Out, error), in *In) *Out {
	if r.err != nil {
		return nil
	}
	out, err := controlMethod(r.ctx, in)
	if err != nil {
		r.recordCallError(pb.ErrorFrom(err))
		return nil
	}
	return out
}

func (r *request) recordCallError(err *pb.Error) {
	if r.ctx.Err() != nil {
		err = errCancelled
	}
	r.recordError(err)
}

// formatResourcePath returns the "path" field of something in this universe's memory store.
func (r *request) formatResourcePath(rest string) string {
	return "cloud/v2/universes/" + strconv.FormatInt(r.universe, 10) + "/memory-store/" + rest
}

// formatItemPath returns the "path" field of an item in the structure that the request names.
func (r *request) formatItemPath(collection, id string) string {
	return r.formatResourcePath(collection + "/" + escapeSegment(r.name) + "/items/" + escapeSegment(id))
}

// quoteExcerpt quotes the start of a caller's text for a message.
func quoteExcerpt(text string) string {
	return fmt.Sprintf("%.64q", text)
}

// mapSlice converts a list. Its result is never nil, so an empty one is sent as [].
func mapSlice[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}
