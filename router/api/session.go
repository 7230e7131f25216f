package api

import (
	"context"
	"crypto/sha256"
	"net/netip"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/dispatch"
	"github.com/playshard/playshard/router/routing"
)

// expiryPollInterval is how often an open stream checks a key that has an expiry date.
const expiryPollInterval = 500 * time.Millisecond

// Caller is who sent a request.
type Caller struct {
	Secret string
	Addr   netip.Addr
	// OpenCloud callers may read as many queue items at once as a page holds.
	OpenCloud bool
}

// Session makes calls for one caller. It checks the key again on every call, so it may be kept.
type Session struct {
	service   *Service
	sender    dispatch.Sender
	digest    [sha256.Size]byte
	addr      netip.Addr
	openCloud bool
	memory    CallMemory
}

// Authenticate returns a session if the caller's key is valid.
func (s *Service) Authenticate(caller Caller) (*Session, *pb.Error) {
	if caller.Secret == "" {
		return nil, newBadKeyError("no API key was sent in %s", pb.KeyHeader)
	}
	session := &Session{
		service: s, sender: s.cfg.Dispatcher.NewSender(dispatch.RetryTimeout), digest: sha256.Sum256([]byte(caller.Secret)),
		addr: caller.Addr.Unmap().WithZone(""), openCloud: caller.OpenCloud,
	}
	key, err := session.getValidKey(s.cfg.Routes.Table())
	if err != nil {
		return nil, err
	}
	session.memory.Init(s.cfg.Memory, findOwner(key, session.digest[:]))
	return session, nil
}

// Permit returns nil if the caller has a permission in a universe, and that universe exists.
func (s *Session) Permit(id int64, permission pb.Permission) *pb.Error {
	_, err := s.authorizeUniverse(s.service.cfg.Routes.Table(), id, permission)
	return err
}

// PermitAdmin returns nil if the caller has an admin key.
func (s *Session) PermitAdmin() *pb.Error {
	key, err := s.getValidKey(s.service.cfg.Routes.Table())
	if err == nil && !key.Admin {
		return newPermissionError("only an admin key may do this")
	}
	return err
}

// authorizeUniverse checks access before existence, so that a key learns nothing of other universes.
func (s *Session) authorizeUniverse(table *routing.Table, id int64, permission pb.Permission) (*routing.Universe, *pb.Error) {
	key, err := s.getValidKey(table)
	if err != nil {
		return nil, err
	}
	if !key.CoversUniverse(id) {
		return nil, newPermissionError("the API key does not cover universe %d", id)
	}
	if err := checkPermission(key, permission); err != nil {
		return nil, err
	}
	if id <= 0 {
		return nil, pb.Invalidf("universe must be a positive number, not %d", id)
	}
	u, ok := table.Universes[id]
	if !ok {
		return nil, pb.NoUniverse(id)
	}
	if u.Restoring && permission != pb.PermitUniverseRead {
		return nil, routing.NewRestoringError(id)
	}
	return u, nil
}

func checkPermission(key *routing.APIKey, permission pb.Permission) *pb.Error {
	if !key.HasPermission(permission) {
		return newPermissionError("the API key lacks the permission %s", permission)
	}
	return nil
}

func (s *Session) getValidKey(table *routing.Table) (*routing.APIKey, *pb.Error) {
	key, ok := table.Keys[s.digest]
	switch {
	case !ok:
		return nil, newBadKeyError("the API key is unknown or revoked")
	case key.ExpiresAtMs != 0 && s.service.NowMs() >= key.ExpiresAtMs:
		if !s.service.cfg.Clock.IsSet() {
			return nil, pb.Unavailablef("the API key has expired by this node's wall clock, and the node does not know the cluster time yet")
		}
		return nil, newBadKeyError("the API key has expired")
	case !key.AllowsAddress(s.addr):
		return nil, newBadKeyError("the API key may not be used from %s", s.addr)
	}
	return key, nil
}

// WithValidKey returns a context that also ends, with a *pb.Error as its cause, when the key stops
// being valid or the router closes.
func (s *Session) WithValidKey(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.service.cfg.Tasks.Go(func() { cancel(s.waitForInvalidKey(ctx)) })
	return ctx, func() { cancel(nil) }
}

func (s *Session) waitForInvalidKey(ctx context.Context) error {
	for {
		table := s.service.cfg.Routes.Table()
		key, err := s.getValidKey(table)
		if err != nil {
			return err
		}
		var poll <-chan time.Time
		if key.ExpiresAtMs != 0 {
			poll = time.After(expiryPollInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.service.cfg.Tasks.Context().Done():
			return dispatch.NewStoppingError()
		case <-table.Replaced:
		case <-poll:
		}
	}
}

// Memory returns what the session holds of the node's memory account.
func (s *Session) Memory() *CallMemory { return &s.memory }

// UseForStream adapts the session to a stream of many calls. Its caller retries by itself, and does
// better at another node if this one is cut off, so the search for a leader is shorter.
func (s *Session) UseForStream() {
	const streamRetryTimeout = 2 * time.Second
	s.sender = s.service.cfg.Dispatcher.NewSender(streamRetryTimeout)
	s.memory.replies.limitToStream()
	s.memory.dataReplies.limitToStream()
}

// CanAccess reports whether a universe exists and the caller's key covers it.
func (s *Session) CanAccess(universe int64) bool {
	table := s.service.cfg.Routes.Table()
	key := table.Keys[s.digest]
	return key != nil && key.CoversUniverse(universe) && table.Universes[universe] != nil
}
