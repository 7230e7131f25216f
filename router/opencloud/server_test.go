package opencloud

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// startShortTimeoutServer serves h with every timeout a hundred times shorter.
func startShortTimeoutServer(t *testing.T, h http.HandlerFunc, adjust ...func(*http.Server)) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	s := NewServer(h, slog.New(slog.DiscardHandler))
	for _, timeout := range []*time.Duration{&s.ReadHeaderTimeout, &s.ReadTimeout, &s.WriteTimeout, &s.IdleTimeout} {
		*timeout /= 100
	}
	for _, f := range adjust {
		f(s)
	}
	server.Config = s
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func sendRaw(t *testing.T, server *httptest.Server, text string) net.Conn {
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

func requireConnectionClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); err != nil {
		var failure net.Error
		require.ErrorAs(t, err, &failure)
		require.False(t, failure.Timeout(), "the server kept the connection")
	}
}

// extendHeaderTimeout is for tests whose request must be read even on a loaded machine.
func extendHeaderTimeout(s *http.Server) { s.ReadHeaderTimeout = 30 * time.Second }

const plainGet = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"

func TestServerClosesIdleConnections(t *testing.T) {
	server := startShortTimeoutServer(t, func(http.ResponseWriter, *http.Request) {})
	for _, sent := range []string{"", "GET / HTTP/1.1\r\nHo", plainGet} {
		requireConnectionClosed(t, sendRaw(t, server, sent))
	}
}

func TestStalledBodyTimesOut(t *testing.T) {
	failure := make(chan *pb.Error, 1)
	server := startShortTimeoutServer(t, func(_ http.ResponseWriter, r *http.Request) {
		_, err := (&reservation{limiter: newBodyLimiter()}).readBody(r)
		failure <- err
	}, extendHeaderTimeout)
	requireConnectionClosed(t, sendRaw(t, server, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"))
	require.ErrorContains(t, <-failure, "did not arrive")
}

func TestWriteToNonReadingClientTimesOut(t *testing.T) {
	failure := make(chan error, 1)
	server := startShortTimeoutServer(t, func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for chunk := make([]byte, 1<<20); err == nil; {
			_, err = w.Write(chunk)
		}
		failure <- err
	}, extendHeaderTimeout)
	sendRaw(t, server, plainGet)
	require.ErrorContains(t, <-failure, "timeout")
}

func TestWaitingReadSuspendsWriteTimeout(t *testing.T) {
	server := startShortTimeoutServer(t, func(w http.ResponseWriter, r *http.Request) {
		resume := suspendWriteTimeout(w)
		select {
		case <-r.Context().Done():
			w.WriteHeader(statusClientClosedRequest)
		case <-time.After(2 * writeTimeout / 100):
		}
		resume()
	}, extendHeaderTimeout)
	response, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func newPostRequest(size int, chunked bool) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size)))
	if chunked {
		r.ContentLength = -1
	}
	return r
}

func TestBodySizeLimit(t *testing.T) {
	data := newDataBodyLimiter()
	data.limitBytes = 300_000
	for poolBytes, bodies := range map[int64]*bodyLimiter{128 << 20: newBodyLimiter(), 32 << 20: data} {
		limit := bodies.limitBytes
		for _, chunked := range []bool{false, true} {
			for _, size := range []int{0, 1, smallBodyBytes, smallBodyBytes + 1, limit, limit + 1} {
				memory := reservation{limiter: bodies}
				text, err := memory.readBody(newPostRequest(size, chunked))
				memory.releaseBytes()
				if size > limit {
					require.ErrorContains(t, err, fmt.Sprintf("limit of %d bytes", limit))
					continue
				}
				require.Nil(t, err)
				require.Equal(t, size, len(text))
			}
		}
		require.True(t, bodies.pool.TryAcquire(0, poolBytes), "the whole pool is free again")
	}
}

func TestLargeBodiesShareUniversePool(t *testing.T) {
	bodies := newBodyLimiter()
	var last *reservation
	read := func(r *http.Request) ([]byte, *pb.Error) { return (&reservation{limiter: bodies}).readBody(r) }
	for range maxLargeBodies {
		last = &reservation{limiter: bodies}
		_, err := last.readBody(newPostRequest(smallBodyBytes+1, false))
		require.Nil(t, err)
	}
	_, err := read(newPostRequest(smallBodyBytes+1, false))
	require.Equal(t, http.StatusServiceUnavailable, toHTTPError(err).status)
	other := &reservation{limiter: bodies, universe: 2}
	_, err = other.readBody(newPostRequest(smallBodyBytes+1, false))
	require.Nil(t, err, "another universe has a share of its own")
	other.releaseBytes()
	_, err = read(newPostRequest(smallBodyBytes, true))
	require.Nil(t, err, "a small body needs no slot")
	for size, fits := range map[int]bool{maxBodyBytes: true, maxBodyBytes + 1: false} {
		get := newPostRequest(size, true)
		get.Method = http.MethodGet
		text, err := read(get)
		require.Empty(t, text)
		require.Equal(t, fits, err == nil, "the body of a GET needs no slot, but has the same limit")
	}

	last.releaseBytes()
	_, err = read(newPostRequest(smallBodyBytes+1, false))
	require.Nil(t, err)
}

func TestDataBodiesReserveTheirSize(t *testing.T) {
	const remaining = unknownBodyBytes + 10
	bodies := newDataBodyLimiter()
	require.Nil(t, (&reservation{limiter: bodies}).growTo(t.Context(), dataBodyPoolBytes-remaining))
	for _, c := range []struct {
		size          int
		chunked, fits bool
	}{{remaining, false, true}, {remaining + 1, false, false}, {unknownBodyBytes, true, true}, {remaining, true, false}} {
		if bodies.waitTimeout = time.Hour; !c.fits && !c.chunked { // A body that already has a reservation does not wait.
			bodies.waitTimeout = time.Millisecond
		}
		memory := reservation{limiter: bodies}
		_, err := memory.readBody(newPostRequest(c.size, c.chunked))
		memory.releaseBytes()
		require.Equal(t, !c.fits, err.GetCause() == pb.Cause_OVERLOADED, "%+v: %v", c, err)
	}
}

func TestDataBodyWaitsForPoolCapacity(t *testing.T) {
	for _, chunked := range []bool{false, true} {
		first := reservation{limiter: newDataBodyLimiter()}
		require.Nil(t, first.growTo(t.Context(), dataBodyPoolBytes))
		failure := make(chan *pb.Error, 1)
		go func() {
			_, err := (&reservation{limiter: first.limiter}).readBody(newPostRequest(1<<20, chunked))
			failure <- err
		}()
		require.Eventually(t, func() bool { return !first.limiter.pool.TryAcquire(0, 0) }, 30*time.Second, time.Millisecond, "it queues")
		first.releaseBytes()
		require.Nil(t, <-failure)
	}
}
