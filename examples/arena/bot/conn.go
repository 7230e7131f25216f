package bot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/playshard/playshard/examples/arena/game"
)

// Conn is a session on a game server. It makes the same requests as a browser.
type Conn struct {
	// Views has the latest view that has not been received. It is closed when the session ends.
	Views <-chan game.View

	server, session string
	httpClient      *http.Client
	cancel          context.CancelFunc
	receiving       sync.WaitGroup
}

// Join enters the game at a server's URL.
func Join(ctx context.Context, server, name string) (*Conn, error) {
	views := make(chan game.View, 1)
	c := &Conn{Views: views, server: server, httpClient: &http.Client{Transport: &http.Transport{}}}
	ctx, c.cancel = context.WithCancel(ctx)
	stream, err := c.postAction(ctx, "/api/join", game.Action{Name: name})
	if err != nil {
		c.Close()
		return nil, err
	}
	lines := json.NewDecoder(stream)
	var first game.View
	if err := lines.Decode(&first); err != nil {
		c.Close()
		return nil, errors.Join(err, stream.Close())
	}
	c.session = first.Session
	views <- first
	c.receiving.Go(func() {
		defer stream.Close()
		receiveViews(lines, views)
	})
	return c, nil
}

func receiveViews(lines *json.Decoder, views chan game.View) {
	defer close(views)
	for {
		var view game.View
		if lines.Decode(&view) != nil {
			return
		}
		select {
		case <-views: // It is out of date.
		default:
		}
		views <- view
	}
}

// SendAction sends an action, and returns the server's JSON response.
func (c *Conn) SendAction(ctx context.Context, action game.Action) ([]byte, error) {
	action.Session = c.session
	response, err := c.postAction(ctx, "/api/act", action)
	if err != nil {
		return nil, err
	}
	defer response.Close()
	return io.ReadAll(response)
}

// Close leaves the game.
func (c *Conn) Close() {
	c.cancel()
	c.receiving.Wait()
	c.httpClient.CloseIdleConnections()
}

func (c *Conn) postAction(ctx context.Context, path string, action game.Action) (io.ReadCloser, error) {
	body, err := json.Marshal(action)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(response.Body) // The status says enough.
		return nil, fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(reason)))
	}
	return response.Body, nil
}
