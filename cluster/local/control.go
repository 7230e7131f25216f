package local

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	controlEndpointFile = "supervisor.json"
	tokenHeader         = "Playshard-Token"
	maxResponseBytes    = 64 << 10
)

// controlEndpoint lets any process that can read a cluster's directory send actions to its supervisor.
type controlEndpoint struct {
	Address string `json:"address"`
	Token   string `json:"token"`
}

// controlServer takes actions from other processes, over HTTP on loopback.
type controlServer struct {
	server *http.Server
	cancel context.CancelFunc
	wg     sync.WaitGroup
}

func startControlServer(endpointPath string, do func(context.Context, Action, string) (string, error)) (*controlServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := controlEndpoint{Address: listener.Addr().String(), Token: rand.Text()}
	if err := writeJSON(endpointPath, c); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{action}", func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get(tokenHeader)), []byte(c.Token)) != 1 {
			http.Error(w, "the token is wrong", http.StatusForbidden)
		} else if outcome, err := do(r.Context(), Action(r.PathValue("action")), r.URL.Query().Get("node")); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		} else {
			_, _ = io.WriteString(w, outcome) // It fails only if the client has disconnected.
		}
	})
	ctx, cancel := context.WithCancel(context.Background())
	r := &controlServer{cancel: cancel, server: &http.Server{
		Handler:     mux,
		ReadTimeout: 2 * restartTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}}
	r.wg.Go(func() { _ = r.server.Serve(listener) }) // It ends only by close.
	return r, nil
}

// close returns once no action is in progress.
func (r *controlServer) close() {
	r.cancel()
	_ = r.server.Shutdown(context.Background()) // It can only fail to close the listener.
	r.wg.Wait()
}

// SendAction makes the supervisor of the cluster in dir apply action to node, and returns a description of the
// result.
func SendAction(ctx context.Context, dir string, action Action, node string) (string, error) {
	var c controlEndpoint
	if err := readJSON(filepath.Join(dir, controlEndpointFile), &c); errors.Is(err, fs.ErrNotExist) {
		return "", notRunningError(dir)
	} else if err != nil {
		return "", err
	}
	// A supervisor that was killed has left its file behind, and another program may have taken its port.
	probe := flock.New(filepath.Join(dir, lockFile))
	if unused, err := probe.TryRLock(); errors.Join(err, probe.Close()) == nil && unused {
		return "", notRunningError(dir)
	}
	target := url.URL{Scheme: "http", Host: c.Address, Path: string(action), RawQuery: url.Values{"node": {node}}.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set(tokenHeader, c.Token)
	client := &http.Client{Timeout: restartTimeout + 30*time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return "", notRunningError(dir) // The next supervisor is still starting.
	} else if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if err != nil {
		return "", err
	}
	message := strings.TrimSpace(string(body))
	if response.StatusCode != http.StatusOK {
		return "", errors.New(message)
	}
	return message, nil
}
