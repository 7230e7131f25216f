// Package replica runs many hashicorp/raft groups on one node, over shared logs and one transport.
//
// Open a Host, Register it with the node's peer server, and Start a Replica for each group. The
// leader's Propose appends an entry, which every replica's Machine then applies. A read is
// linearizable if it follows a Proposal made after the read arrived, or if a Lease is still Valid
// after it.
package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/platform"
	"github.com/playshard/playshard/node/replica/diskstate"
	"github.com/playshard/playshard/node/replica/raftlog"
	"github.com/playshard/playshard/node/replica/transport"
	"github.com/playshard/playshard/proto/wire"
)

// Host holds a node's replicas.
type Host struct {
	cfg     HostConfig
	store   *raftlog.Store
	network *transport.Network
	memory  *memlimit.Account
	cache   sharedCache
	close   func() error

	stopMonitor  func()
	entryApplied concurrency.Signal // Notified for each entry that is applied.
	// diskReplicaCount is how many replicas had their state on disk when the monitor last ran.
	diskReplicaCount atomic.Int64

	// open is held for reading while a group starts or is dropped, so that several can at once.
	open   sync.RWMutex
	closed bool

	mu     sync.Mutex
	groups map[string]*Replica // A group that is starting or being dropped has nil.
}

// Open opens the logs in cfg.Dir, and creates them if there are none. If the terms and votes are damaged,
// it quarantines them, and InspectReplica then finds no replica until RecoverReadablePart.
func Open(cfg HostConfig) (*Host, error) {
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if cfg.MemoryLimit == 0 {
		var err error
		if cfg.MemoryLimit, err = platform.MemoryLimit(); err != nil {
			return nil, err
		}
	}
	if err := os.RemoveAll(getTempDir(cfg.Dir)); err != nil {
		return nil, err
	}
	store, err := openLogStore(cfg)
	if err != nil {
		return nil, err
	}
	h := &Host{cfg: cfg, store: store, network: transport.New(cfg.Dial, cfg.DialConn, cfg.HeartbeatTimeout), groups: map[string]*Replica{}, entryApplied: concurrency.NewSignal()}
	h.memory = memlimit.NewAccount(cfg.MemoryLimit)
	h.stopMonitor = startResourceMonitor(h)
	h.close = sync.OnceValue(h.shutDown)
	return h, nil
}

// Register adds the raft service to the node's peer server, which must be ended with Stop rather than
// GracefulStop: peers keep their streams open.
func (h *Host) Register(server grpc.ServiceRegistrar) { h.network.Register(server) }

// ServeConn serves another node's raft requests until the connection fails. It must have returned before Close.
func (h *Host) ServeConn(ctx context.Context, l *wire.FramedConn) { h.network.ServeConn(ctx, l) }

// StoppedCleanly reports whether the logs are new, or were last closed with everything fsynced. If
// not, and the machine has booted since, groups that are not Durable may have lost entries.
func (h *Host) StoppedCleanly() bool { return h.store.StoppedCleanly() }

// Failed is closed when a log or a state cannot be written, as on a full disk. Every replica then stops,
// having acknowledged nothing that was not written. To continue, close the host and open it again.
func (h *Host) Failed() <-chan struct{} { return h.store.Failed() }

// Err returns why the host has Failed, or nil.
func (h *Host) Err() error { return h.store.Err() }

// HasState reports whether a replica of the group has been started here, and not dropped since.
func (h *Host) HasState(group string) (bool, error) {
	h.open.RLock()
	defer h.open.RUnlock()
	if h.closed {
		return false, ErrClosed
	}
	return h.store.HasGroup(group)
}

// Start runs a replica. It restores cfg.Machine from the last snapshot, or loads cfg.Disk, before it
// returns; later entries are applied once a leader confirms them.
func (h *Host) Start(cfg Config) (*Replica, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	return h.withExclusiveGroup(cfg.Group, func() (*Replica, error) { return startReplica(h, cfg) })
}

// Drop deletes all that is stored for a group, which must not be running.
func (h *Host) Drop(group string) error {
	if err := validateGroup(group); err != nil {
		return err
	}
	_, err := h.withExclusiveGroup(group, func() (*Replica, error) { return nil, h.dropStopped(group) })
	return err
}

func (h *Host) dropStopped(group string) error {
	if err := errors.Join(diskstate.Remove(h.cfg.LogFS, h.stateDir(group)), os.RemoveAll(h.groupDir(group))); err != nil {
		return err
	}
	return h.store.DropGroup(group)
}

// withExclusiveGroup runs work with exclusive access to group. The replica that work returns, if any, keeps that access.
func (h *Host) withExclusiveGroup(group string, work func() (*Replica, error)) (*Replica, error) {
	h.open.RLock()
	defer h.open.RUnlock()
	if h.closed {
		return nil, ErrClosed
	}
	h.mu.Lock()
	_, taken := h.groups[group]
	if !taken {
		h.groups[group] = nil
	}
	h.mu.Unlock()
	if taken {
		return nil, fmt.Errorf("group %s is running on this node", group)
	}

	r, err := work()
	h.setReplica(group, r)
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", group, err)
	}
	return r, nil
}

// setReplica frees the group if r is nil.
func (h *Host) setReplica(group string, r *Replica) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.groups[group] = r; r == nil {
		delete(h.groups, group)
	}
}

// Replica returns the group's replica if it is running here, or else nil.
func (h *Host) Replica(group string) *Replica {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.groups[group]
}

func (h *Host) listReplicas() []*Replica {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(h.groups)), func(r *Replica) bool { return r == nil })
}

func (h *Host) groupDir(group string) string { return filepath.Join(h.cfg.Dir, "groups", group) }

func (h *Host) stateDir(group string) string { return filepath.Join(h.groupDir(group), "state") }

// Close closes the replicas that still run, and then the logs.
func (h *Host) Close() error { return h.close() }

func (h *Host) shutDown() error {
	h.open.Lock()
	h.closed = true
	h.open.Unlock()
	h.stopMonitor()

	replicas := h.listReplicas()
	errs := make([]error, len(replicas))
	var closing sync.WaitGroup
	for i, r := range replicas {
		closing.Go(func() { errs[i] = r.Close() })
	}
	closing.Wait()
	h.network.Close()
	return errors.Join(append(errs, h.store.Close())...)
}
