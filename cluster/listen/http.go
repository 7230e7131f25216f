package listen

import (
	"context"
	"io"
	"log"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/router/opencloud"
)

// DrainTimeout is how long a stopping node waits for calls to finish. Streams and waiting reads never do.
const DrainTimeout = 200 * time.Millisecond

// HTTPServer serves the HTTP port. Until SetHandlers it serves only /healthz and /readyz, and responds to
// other requests with status 503.
type HTTPServer struct {
	*http.Server
	handlers atomic.Pointer[httpHandlers]
}

type httpHandlers struct{ openCloud, monitoring http.Handler }

// NewHTTPServer returns a server whose /readyz reports isReady.
func NewHTTPServer(isReady func() bool, logger *slog.Logger) *HTTPServer {
	s := &HTTPServer{}
	s.handlers.Store(&httpHandlers{opencloud.NewStartupHandler(), http.HandlerFunc(rejectWhileStarting)})
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", newProbeHandler(func() bool { return true }))
	mux.Handle("GET /readyz", newProbeHandler(isReady))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { s.handlers.Load().monitoring.ServeHTTP(w, r) })
	s.Server = opencloud.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Open Cloud paths bypass the mux, which would remove dots and slashes from item ids.
		if opencloud.Serves(r.URL.Path) {
			s.handlers.Load().openCloud.ServeHTTP(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	}), logger)
	s.ErrorLog = log.New(httpErrorLog{logger}, "", 0)
	return s
}

// SetHandlers routes the Open Cloud paths to openCloud, and all others but the probes to monitoring.
func (s *HTTPServer) SetHandlers(openCloud, monitoring http.Handler) {
	s.handlers.Store(&httpHandlers{openCloud, monitoring})
}

// Stop waits up to DrainTimeout for requests to finish, and then closes their connections.
func (s *HTTPServer) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), DrainTimeout)
	defer cancel()
	if s.Shutdown(ctx) != nil {
		_ = s.Close() // It can only fail to close the listener again.
	}
}

func rejectWhileStarting(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "this node is starting", http.StatusServiceUnavailable)
}

func newProbeHandler(isPassing func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !isPassing() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // It fails only if the client has disconnected.
	}
}

// httpErrorLog receives the errors of net/http. It logs failed TLS handshakes at debug level, because every
// TCP health check causes one.
type httpErrorLog struct{ *slog.Logger }

func (l httpErrorLog) Write(message []byte) (int, error) {
	if text := strings.TrimSpace(string(message)); strings.HasPrefix(text, "http: TLS handshake error") {
		l.Debug(text)
	} else {
		l.Warn(text)
	}
	return len(message), nil
}
