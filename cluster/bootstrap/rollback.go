package bootstrap

import (
	"context"
	"time"

	"github.com/playshard/playshard/node/concurrency"
)

const rollbackRetryDelay = 2 * time.Second

// Replicas controls the node's running replicas.
type Replicas interface {
	// HasBeenCaughtUp reports whether all replicas have been caught up at some time since the start.
	HasBeenCaughtUp() bool
	// ResetReplicas stops every replica, and reconciles it with the layout again.
	ResetReplicas() error
}

// WatchRollback handles a rollback that is detected only after the start, when a peer that was down returns.
func (b *Bootstrapper) WatchRollback(ctx context.Context, replicas Replicas) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.cfg.Members.RolledBack():
		}
		for err := b.resolveRollback(replicas); err != nil; err = b.resolveRollback(replicas) {
			b.cfg.Logger.Error("cannot stop the replicas of a rolled-back data directory", "error", err)
			if !concurrency.Sleep(ctx, rollbackRetryDelay) {
				return
			}
		}
	}
}

// resolveRollback gives a rolled-back node a new incarnation, so that none of its replicas votes again.
// That includes those which it got after the copy was made, and has no record of. Their files stay
// until they are replaced, for `playshard recover`. replicas is nil before any has started.
func (b *Bootstrapper) resolveRollback(replicas Replicas) error {
	return b.cfg.Members.ResolveRollback(func() error {
		if replicas != nil && replicas.HasBeenCaughtUp() {
			// Stopping would undo nothing. A replica that has what was lost reports it: see stopIfDiverged in package reconciler.
			b.cfg.Logger.Error("this data directory was rolled back, and its replicas have voted since; see `playshard status` for losses")
			return nil
		}
		b.cfg.Logger.Error("a peer knows of a start that this data directory lacks, so it is an old copy, and its replicas will be replaced")
		if err := b.cfg.Dir.RenewIncarnation(); err != nil || replicas == nil {
			return err
		}
		return replicas.ResetReplicas()
	})
}
