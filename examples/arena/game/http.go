package game

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"
	"unicode"
)

const (
	maxNameBytes   = 40
	maxActionBytes = 1 << 10
	writeTimeout   = 10 * time.Second
)

//go:embed web
var web embed.FS

// Action is the body of every request. /api/join reads Name and Deal, and /api/act what Do needs.
type Action struct {
	Session string `json:"session"`
	Do      string `json:"do"`
	Name    string `json:"name"`
	Move    Move   `json:"move"`
	Item    Item   `json:"item"`
	Deal    string `json:"deal"`
	Coins   int    `json:"coins"`
}

func (s *Server) newHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/join", s.wrapHandler(s.handleJoin))
	mux.HandleFunc("POST /api/act", s.wrapHandler(s.handleAction))
	mux.HandleFunc("POST /api/servers", s.wrapHandler(s.handleServerList))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:")
		http.ServeFileFS(w, r, web, path.Join("web", r.URL.Path))
	})
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *Server) wrapHandler(serve func(context.Context, http.ResponseWriter, Action) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var action Action
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxActionBytes))
		if err != nil || json.Unmarshal(body, &action) != nil {
			http.Error(w, fmt.Sprintf("The body must be an action in JSON, of up to %d bytes.", maxActionBytes), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		err = serve(r.Context(), w, action)
		if ruleErr, ok := errors.AsType[ruleError](err); ok {
			http.Error(w, string(ruleErr), http.StatusConflict)
		} else if err != nil {
			s.logIfError(r.Context(), "a request", err)
			http.Error(w, "The server is busy. Try again.", http.StatusServiceUnavailable)
		}
	}
}

// handleJoin responds with one View per line, until the session ends.
func (s *Server) handleJoin(ctx context.Context, w http.ResponseWriter, a Action) error {
	if err := checkName(a.Name); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return nil
	}
	var lastLine []byte
	stream := http.NewResponseController(w)
	err := s.serveSession(ctx, a.Name, a.Deal, func(view View) error {
		line, err := json.Marshal(view)
		if err != nil || bytes.Equal(line, lastLine) {
			return err
		}
		lastLine = line
		_ = stream.SetWriteDeadline(time.Now().Add(writeTimeout)) // It fails only where the write will.
		_, err = w.Write(append(line, '\n'))
		return errors.Join(err, stream.Flush())
	})
	if lastLine == nil {
		return err
	}
	s.logIfError(ctx, "a session", err)
	return nil
}

func (s *Server) handleServerList(ctx context.Context, w http.ResponseWriter, _ Action) error {
	links, err := s.listOtherServers(ctx)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(links)
}

func checkName(name string) error {
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return ruleError(fmt.Sprintf("A name has 1 to %d bytes of printable text.", maxNameBytes))
	}
	return nil
}

func (s *Server) handleAction(_ context.Context, w http.ResponseWriter, a Action) error {
	s.mu.Lock()
	p := s.sessions[a.Session]
	s.mu.Unlock()
	if p == nil {
		return ruleError("You are not in the game.")
	}
	result, err := p.executeAction(p.ctx, a)
	if errors.Is(err, context.Canceled) {
		return ruleError("You are no longer in the game.")
	} else if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(result)
}

func (p *session) executeAction(ctx context.Context, a Action) (any, error) {
	defer p.notify()
	p.actionMu.Lock()
	defer p.actionMu.Unlock()
	switch a.Do {
	case "queue":
		return nil, p.findMatch(ctx)
	case "cancel":
		return nil, p.leaveQueue(ctx)
	case "play":
		return nil, p.playMove(ctx, a.Move)
	case "sell":
		return nil, p.sellItem(ctx, a.Item)
	case "bid":
		return nil, p.placeBid(ctx, a.Deal, a.Coins)
	case "give", "take":
		return nil, p.startTransfer(ctx, a.Item, a.Do == "take")
	case "lobby":
		return p.readLobby(ctx)
	case "inspect":
		if err := checkName(a.Name); err != nil {
			return nil, err
		}
		return p.lookUpProfile(ctx, a.Name)
	}
	return nil, ruleError("There is no such action.")
}
