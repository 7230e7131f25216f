package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/test/faults/model"
)

// watchTimeout bounds the wait for a watch to deliver a write that has been acknowledged.
const watchTimeout = time.Minute

var (
	errWatchStalled = fmt.Errorf("an acknowledged write was not delivered within %s", watchTimeout)

	changeTypes = map[client.ChangeType]model.ChangeType{
		client.ChangeSet: model.ChangeSet, client.ChangeRemoved: model.ChangeRemoved, client.ChangeExpired: model.ChangeExpired,
	}
)

// watchedObject is an object that has been watched since before its first write.
type watchedObject struct {
	object model.Object
	// retired is closed when the series moves on.
	retired chan struct{}
}

// runWatcher supplies a series with watched objects, until the traffic stops.
func (t *Traffic) runWatcher(ctx context.Context, series *objectSeries) {
	for t.sleepUnlessStopping(retryInterval) {
		w := &watchedObject{t.newObject(series.kind, series.groupIndex), make(chan struct{})}
		watchCtx, cancel := context.WithCancelCause(ctx)
		stream, err := startWatch(watchCtx, t.cfg.Clients[0], w.object)
		if err != nil {
			cancel(nil)
			t.recordWatch(w.object, nil, err)
			continue
		}
		markers := t.newMarkers(series)
		t.callers.Go(func() {
			defer cancel(nil)
			changes, err := t.readChanges(stream, w.object.Kind, markers)
			if err != nil && watchCtx.Err() != nil {
				err = context.Cause(watchCtx)
			}
			t.recordWatch(w.object, changes, err)
		})
		select {
		case series.watched <- w:
			t.callers.Go(func() { t.writeMarkers(ctx, w, markers, watchCtx.Done(), cancel) })
		case <-t.stopping:
			cancel(nil)
		}
	}
}

func startWatch(ctx context.Context, c *client.Client, object model.Object) (*client.Watch[int64], error) {
	switch object.Kind {
	case model.Queue:
		return client.NewQueue[int64](c, object.Name).Watch(ctx)
	case model.SortedMap:
		return client.NewSortedMap[int64](c, object.Name).Watch(ctx)
	default:
		return client.NewHashMap[int64](c, object.Name).Watch(ctx)
	}
}

// newMarkers returns a write for each key. A key's changes are recorded up to that of its marker.
func (t *Traffic) newMarkers(series *objectSeries) (markers []model.Input) {
	if series.kind == model.Queue {
		return []model.Input{{Verb: model.Add, Value: t.newValue()}}
	}
	for _, key := range series.keys {
		// Increments only raise a value, so none reaches a negative one.
		markers = append(markers, model.Input{Verb: model.Set, Key: key, Value: "-" + t.newValue()})
	}
	return markers
}

// writeMarkers ends the watch of an object once that is retired. If a marker fails, it cancels the watch.
func (t *Traffic) writeMarkers(ctx context.Context, w *watchedObject, markers []model.Input, ended <-chan struct{}, cancel context.CancelCauseFunc) {
	defer cancel(nil)
	select {
	case <-w.retired:
	case <-t.stopping:
	}
	for _, marker := range markers {
		if t.executeWithClient(ctx, w.object, marker) != nil {
			return
		}
	}
	select {
	case <-ended:
	case <-time.After(watchTimeout):
		cancel(errWatchStalled)
	}
}

// readChanges returns errWatchMissed, with the changes so far, if the cluster says that it has lost some.
func (t *Traffic) readChanges(stream *client.Watch[int64], kind model.Kind, markers []model.Input) (changes model.Watch, _ error) {
	for pending := slices.Clone(markers); len(pending) > 0; {
		change, err := stream.Next()
		switch {
		case err != nil:
			return changes, err
		case change.Type == client.ChangeMissed:
			return changes, errWatchMissed
		case changeTypes[change.Type] == "":
			return changes, fmt.Errorf("unexpected change type %s", change.Type)
		}
		item := model.Item{Value: strconv.FormatInt(change.Value, 10), Rank: change.Priority, ExpiresAtMs: change.ExpiresAt.UnixMilli()}
		if kind != model.Queue {
			item.Key, item.Version = change.Key, change.Version
			item.Rank, _ = change.SortKey.Number()
		}
		if index := slices.IndexFunc(pending, func(marker model.Input) bool { return marker.Key == item.Key }); index >= 0 {
			changes = append(changes, model.Change{Type: changeTypes[change.Type], Item: item, ReceivedAt: t.getElapsed()})
			if pending[index].Value == item.Value {
				pending = slices.Delete(pending, index, index+1)
			}
		}
	}
	return changes, nil
}

var errWatchMissed = errors.New("the watch missed changes")

// recordWatch keeps the changes of a watch that did not reach its markers too, since they are a prefix.
func (r *recorder) recordWatch(object model.Object, changes model.Watch, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, change := range changes {
		owner := addKey(object, change.Item.Key)
		r.history.Watches[owner] = append(r.history.Watches[owner], change)
	}
	r.stats.WatchChanges += len(changes)
	switch {
	case err == nil:
		r.stats.CompleteWatches++
		r.stats.Coverage[formatCallName("watch", object.Kind)] += len(changes)
	case errors.Is(err, errWatchMissed):
		r.stats.MissedWatches++
	case !errors.Is(err, context.Canceled):
		r.stats.countClientError(fmt.Errorf("watch of %s at %s: %w", object, time.Now().Format(timeFormat), err))
	}
}
