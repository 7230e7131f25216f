package listen

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

var discardLogger = slog.New(slog.DiscardHandler)

func TestOpenReleasesPortsWhenOneIsInUse(t *testing.T) {
	occupied, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer occupied.Close()
	var opened []net.Listener
	_, err = Open(Config{
		Addresses: Addresses{GRPC: "127.0.0.1:0", HTTP: "127.0.0.1:0", Peer: occupied.Addr().String()},
		Logger:    discardLogger,
		Listen: func(network, address string) (net.Listener, error) {
			listener, err := net.Listen(network, address)
			if err == nil {
				opened = append(opened, listener)
			}
			return listener, err
		},
	})
	require.ErrorContains(t, err, occupied.Addr().String()+" is in use")
	require.Len(t, opened, 2)
	for _, listener := range opened {
		require.ErrorIs(t, listener.Close(), net.ErrClosed)
	}
}

func TestHTTPServerServesOnlyProbesUntilHandlersAreSet(t *testing.T) {
	server := NewHTTPServer(func() bool { return false }, discardLogger)
	getStatuses := func() (statuses []int) {
		for _, path := range []string{"/healthz", "/readyz", "/metrics", "/cloud/v2/universes/1"} {
			response := httptest.NewRecorder()
			server.Handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
			statuses = append(statuses, response.Code)
		}
		return statuses
	}
	newHandler := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	require.Equal(t, []int{200, 503, 503, 503}, getStatuses())
	server.SetHandlers(newHandler(http.StatusCreated), newHandler(http.StatusAccepted))
	require.Equal(t, []int{200, 503, 202, 201}, getStatuses())
}

func TestAdmitWaitsForOpenAndChecksClusterID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, results := NewServiceRegistry(), make(chan error, 1)
		require.False(t, registry.WasCalled())
		go func() { results <- registry.Admit(t.Context(), "a") }()
		synctest.Wait()
		require.True(t, registry.WasCalled())
		require.Empty(t, results)

		registry.Open("a")
		require.NoError(t, <-results)
		require.ErrorContains(t, registry.Admit(t.Context(), "b"), "another cluster")
	})
}
