// Package dashboard serves the web dashboard: static files that are part of the binary, and the
// JSON that they request. The files are public; every API route needs a key.
//
// web/uplot holds the files of the npm package uplot 1.6.32, unchanged.
package dashboard

import (
	"cmp"
	"embed"
	"encoding/json"
	"io/fs"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
	"github.com/playshard/playshard/router/usage"
)

//go:embed web
var embedded embed.FS

// The key is sent in a header and never in a cookie, so no other site can act in a user's name.
const contentPolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Config is what the dashboard reads from.
type Config struct {
	API   *api.Service
	Usage *usage.Reader
	Now   func() time.Time
	// ListOtherNodes returns the cluster's members but this node.
	ListOtherNodes func() []*peerv1.Member
}

type server struct{ Config }

// request is an authenticated API request. Each handler checks its own permission.
type request struct {
	*http.Request
	session *api.Session
}

var routes = map[string]func(server, request) (any, error){
	"GET /api/universes":  server.listUniverses,
	"GET /api/usage":      server.getMemoryUsage,
	"GET /api/alerts":     server.listAlerts,
	"GET /api/cluster":    server.getClusterStatus,
	"GET /api/structures": server.listStructures,
	"GET /api/items":      server.listItems,
	"GET /api/item":       server.getItem,
	"POST /api/call":      server.runEdit,
	"POST /api/flush":     server.flushSpace,
	"GET /api/operation":  server.getOperation,

	"GET /api/store-usage": server.getStoreUsage,
	"GET /api/stores":      server.listStores,
	"GET /api/scopes":      server.listScopes,
	"GET /api/entries":     server.listEntries,
	"GET /api/versions":    server.listVersions,
	"GET /api/entry":       server.getEntry,

	"GET /api/message-usage": server.getMessageUsage,
	"GET /api/costs":         server.getCosts,
}

// Routes lists the API's routes, each as a method and a path.
func Routes() []string { return slices.Sorted(maps.Keys(routes)) }

// Handler serves the dashboard from the root of a site.
func Handler(cfg Config) http.Handler {
	files, _ := fs.Sub(embedded, "web") // It fails only for a malformed name.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	for pattern, handle := range routes {
		mux.Handle(pattern, server{cfg}.wrapHandler(handle))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (s server) wrapHandler(handle func(server, request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		remote, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is in no key's ranges.
		session, denied := s.API.Authenticate(api.Caller{Secret: r.Header.Get(pb.KeyHeader), Addr: remote.Addr()})
		if denied != nil {
			writeError(w, denied)
		} else if body, err := handle(s, request{r, session}); err != nil {
			writeError(w, pb.ErrorFrom(err))
		} else {
			writeJSON(w, http.StatusOK, body)
		}
	}
}

func writeError(w http.ResponseWriter, err *pb.Error) {
	status := map[codes.Code]int{
		codes.InvalidArgument: http.StatusBadRequest, codes.Unauthenticated: http.StatusUnauthorized,
		codes.PermissionDenied: http.StatusForbidden, codes.NotFound: http.StatusNotFound,
		codes.Unavailable: http.StatusServiceUnavailable, codes.FailedPrecondition: http.StatusConflict,
		codes.Aborted: http.StatusConflict, codes.AlreadyExists: http.StatusConflict, codes.ResourceExhausted: http.StatusTooManyRequests,
	}[err.Code()]
	writeJSON(w, cmp.Or(status, http.StatusInternalServerError), err)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	if message, ok := body.(proto.Message); ok {
		body = protoJSON{message}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // An error means that the client has disconnected.
}

type protoJSON struct{ proto.Message }

func encodeMessage[M proto.Message](message M) any { return protoJSON{message} }

func (m protoJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m.Message)
}
