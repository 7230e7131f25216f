// Package opencloud serves Roblox's Open Cloud REST API. It holds the wire format and nothing
// else: each request becomes one call on an api.Session, which owns the rules, costs and limits.
package opencloud

import (
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"github.com/playshard/playshard/node/fair"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

// keyHeader is canonical, which avoids an allocation in Header.Get.
var keyHeader = http.CanonicalHeaderKey(pb.KeyHeader)

// versionedPath matches the paths of Open Cloud's other APIs, such as /assets/v1/ and /assets/user-auth/v1/.
var versionedPath = regexp.MustCompile(`^(/[a-z-]+){0,2}/v[0-9]+/`)

// Serves reports whether a path belongs to Handler. That includes the Open Cloud APIs that it has no
// routes for, whose clients expect the gateway's 404.
func Serves(path string) bool {
	return strings.HasPrefix(path, "/cloud/") || strings.HasPrefix(path, "/datastores/") || strings.HasPrefix(path, "/ordered-data-stores/") ||
		versionedPath.MatchString(path)
}

// Handler serves the Open Cloud APIs. It routes on the raw path, so do not mount it on a
// ServeMux, which would redirect keys such as "..".
// One universe's watches and waiting reads may hold half of maxConnections.
func Handler(service *api.Service, maxConnections int) http.Handler {
	return &handler{
		service: service, routes: newRouteTable(append(Routes(), DevRoutes()...)), memoryBodies: newBodyLimiter(), dataBodies: newDataBodyLimiter(), dataResponses: newDataResponseLimiter(),
		longRequests: fair.NewPool(int64(maxConnections / 2)),
	}
}

// NewStartupHandler returns the handler that replaces Handler until the node has a router.
func NewStartupHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, pb.Unavailablef("this node is starting"))
	})
}

type handler struct {
	service *api.Service
	routes  routeTable
	// Memory stores and data stores have separate limiters, so that neither can starve the other.
	memoryBodies, dataBodies, dataResponses *bodyLimiter
	// longRequests counts the requests that may hold their connection indefinitely.
	longRequests *fair.Pool
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, params := h.routes.matchRoute(r.Method, getRawPath(r.URL))
	if route == nil {
		writeGatewayError(w, http.StatusNotFound, "No such route")
		return
	}
	session, err := h.service.Authenticate(getCaller(r))
	if err != nil {
		writeError(w, err)
		return
	}
	defer session.CloseRequest()
	base := request{
		ctx: r.Context(), writer: w, session: session, name: params.name, id: params.id, header: r.Header,
		body: reservation{limiter: h.memoryBodies, session: session}, longRequests: h.longRequests,
	}
	if route.data == nil {
		req := base // A copy, so that only one request is allocated.
		h.serveRequest(&req, &req, route, params, r)
		return
	}
	req := &dataRequest{request: base, api: route.data.api, fetched: reservation{limiter: h.dataResponses}}
	req.body.limiter = h.dataBodies
	defer req.fetched.releaseBytes()
	h.serveRequest(&req.request, req, route, params, r)
}

// familySteps has the steps of a request that differ between memory stores and data stores.
type familySteps interface {
	// parseArguments reads the path parameters and the query.
	parseArguments(params pathParams, rawQuery string, in *Inputs)
	// authorizeRoute sets the universe, and reports whether the key may use route there.
	authorizeRoute(universe string, route *Route) bool
	// callEndpoint returns the response of route, unless it fails the request.
	callEndpoint(route *Route) any
	// getQuota returns the quota or budget that route spends.
	getQuota(service *api.Service, route *Route) quota
	// writeFailure sends the request's error.
	writeFailure()
}

// serveRequest runs an authenticated request and writes its response. steps is req, or embeds it.
func (h *handler) serveRequest(req *request, steps familySteps, route *Route, params pathParams, r *http.Request) {
	defer req.releaseResources()
	steps.parseArguments(params, r.URL.RawQuery, &route.Inputs)
	argumentErr := req.err // Reported after authorization, which may need a store's name from the query.
	req.err = nil

	var response any
	var remaining quota // Stays zero for a caller that has no access to the universe.
	if steps.authorizeRoute(params.universe, route) {
		req.recordError(req.session.OpenRequest(req.universe))
		req.recordError(argumentErr)
		req.readBody(r, &route.Inputs)
		response = req.callOnce(steps, route, params)
		remaining = steps.getQuota(h.service, route)
	}
	remaining.setHeaders(req.writer.Header(), req.err)
	if req.err != nil {
		steps.writeFailure()
		return
	}
	writeResponse(req.writer, response)
}

func getCaller(r *http.Request) api.Caller {
	// A listener that is not TCP gives the zero address, which no CIDR range contains.
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	return api.Caller{Secret: r.Header.Get(keyHeader), Addr: from.Addr(), OpenCloud: true}
}
