package membership

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// maxOwnStarts bounds the starts that a node stores of itself.
const maxOwnStarts = 32

var errRolledBack = errors.New("its data directory has been rolled back, and it has yet to stop its replicas")

// startTracker detects a data directory that has been replaced by an earlier copy. Each node saves its own starts
// before it announces them, and the latest start of each peer. Handshakes carry both.
type startTracker struct {
	save       func(*peerv1.StartHistory) error
	rolledBack concurrency.Signal // Signaled when missing grows.

	mu      sync.Mutex
	history *peerv1.StartHistory
	missing []int64 // Starts of this node that peers know of, and history lacks.
}

// newStartTracker takes the starts from Config.Known if none are saved, as in a directory of format 2.
func newStartTracker(cfg Config) *startTracker {
	history := &peerv1.StartHistory{Peers: map[string]int64{}}
	proto.Merge(history, cfg.Starts)
	for _, member := range cfg.Known {
		switch {
		case cfg.Starts != nil || member.StartedMs == 0:
		case member.Name == cfg.Self.Name:
			history.Own = []int64{member.StartedMs}
		default:
			history.Peers[member.Name] = member.StartedMs
		}
	}
	return &startTracker{save: cfg.SaveStarts, rolledBack: concurrency.NewSignal(), history: history}
}

// lacksStart reports whether own should have start, and does not. A start before the first of own was
// trimmed, or was that of an earlier data directory.
func lacksStart(own []int64, start int64) bool {
	return len(own) > 0 && start > own[0] && !slices.Contains(own, start)
}

func (t *startTracker) getHistory() *peerv1.StartHistory {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.history
}

// updateHistory requires mu. The change takes effect even if it cannot be saved.
func (t *startTracker) updateHistory(change func(*peerv1.StartHistory)) error {
	next := &peerv1.StartHistory{Peers: map[string]int64{}}
	proto.Merge(next, t.history)
	change(next)
	slices.Sort(next.Own)
	next.Own = next.Own[max(0, len(next.Own)-maxOwnStarts):]
	if t.history = next; t.save == nil {
		return nil
	}
	return t.save(next)
}

// recordOwn saves and returns a start of at least minStart that is later than all earlier ones.
func (t *startTracker) recordOwn(minStart int64) (start int64, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	start = minStart
	for _, earlier := range slices.Concat(t.history.Own, t.missing) {
		start = max(start, earlier+1)
	}
	return start, t.updateHistory(func(h *peerv1.StartHistory) { h.Own = append(h.Own, start) })
}

// compareHistory processes the history of a peer of this cluster. While the peer lacks its recorded start, that
// start stays recorded, so that every handshake reports it to the peer.
func (t *startTracker) compareHistory(self, peer string, theirs *peerv1.StartHistory) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if start := theirs.GetPeers()[self]; lacksStart(t.history.Own, start) && !slices.Contains(t.missing, start) {
		t.missing = append(t.missing, start)
		t.rolledBack.Notify()
	}
	own, known := theirs.GetOwn(), t.history.Peers[peer]
	if len(own) == 0 || lacksStart(own, known) || slices.Max(own) <= known || known == 0 && len(t.history.Peers) >= MaxMembers {
		return nil
	}
	return t.updateHistory(func(h *peerv1.StartHistory) { h.Peers[peer] = slices.Max(own) })
}

func (t *startTracker) removePeer(name string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.updateHistory(func(h *peerv1.StartHistory) { delete(h.Peers, name) })
}

func (t *startTracker) isRolledBack() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.missing) > 0
}

// RolledBack is signaled when a peer knows of a start of this node that its data directory lacks. From
// then until ResolveRollback, the node dials no peer, and no peer that knows of the start dials it.
func (r *MemberRegistry) RolledBack() <-chan struct{} { return r.starts.rolledBack }

// ResolveRollback calls fence if the data directory has been rolled back, and then adds the missing starts
// to it. fence must make sure that no replica votes with entries missing.
func (r *MemberRegistry) ResolveRollback(fence func() error) error {
	t := r.starts
	if !t.isRolledBack() {
		return nil
	}
	if err := fence(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	missing := t.missing
	t.missing = nil
	return t.updateHistory(func(h *peerv1.StartHistory) { h.Own = append(h.Own, missing...) })
}

// compareStarts processes the starts of a handshake, if it is from another node of this cluster.
func (r *MemberRegistry) compareStarts(info *peerv1.HandshakeInfo) {
	self, peer := r.Self(), info.GetMember()
	if self.ClusterId == "" || peer.GetClusterId() != self.ClusterId || peer.Name == self.Name {
		return
	}
	if err := r.starts.compareHistory(self.Name, peer.Name, info.Starts); err != nil {
		r.cfg.Logger.Warn("cannot save the start of a peer", "peer", peer.Name, "error", err)
	}
}

// checkStarts fails if either end of conn has been rolled back. It sends each process one handshake, and
// recognizes it by its certificate, which a node issues at each start.
func (r *MemberRegistry) checkStarts(ctx context.Context, name string, conn net.Conn) error {
	signature := string(conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Signature)
	if checked, _ := r.checkedPeers.Load(name); checked != signature && name != r.cfg.Self.Name {
		_, err, _ := r.peerChecks.Do(signature, func() (any, error) {
			ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
			defer cancel()
			reply := r.sendHandshake(ctx, conn.RemoteAddr().String())
			switch peer := reply.response.GetMember(); {
			case reply.err != nil:
				return nil, reply.err
			case peer.GetClusterId() != r.Self().ClusterId: // It rejects the calls itself.
			case lacksStart(reply.response.Starts.GetOwn(), r.starts.getHistory().Peers[name]):
				return nil, errRolledBack
			case peer.GetStartedMs() != 0:
				r.checkedPeers.Store(name, signature)
			}
			return nil, nil
		})
		if err != nil {
			return fmt.Errorf("node %s: %w", name, err)
		}
	}
	if r.starts.isRolledBack() {
		return fmt.Errorf("node %s: %w", r.cfg.Self.Name, errRolledBack)
	}
	return nil
}
