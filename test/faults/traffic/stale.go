package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/faults/model"
)

var staleWrites = []struct {
	kind model.Kind
	verb model.Verb
}{
	{model.HashMap, model.Set}, {model.HashMap, model.Increment}, {model.SortedMap, model.Increment}, {model.Queue, model.Add},
	{model.DataStore, model.Set}, {model.DataStore, model.Increment}, {model.OrderedStore, model.Increment},
}

// SendStaleWrites has a paused node deliver copies of writes after their retries have succeeded.
//
// The first copies go over an open connection to the paused node, where they wait. The retries go
// to a live node under the same write ids, and are followed by other writes. Then it calls resume,
// and waits for the paused node to respond.
func (t *Traffic) SendStaleWrites(ctx context.Context, paused, live grpc.ClientConnInterface, resume func()) error {
	var copies, retries errgroup.Group
	for _, w := range staleWrites {
		for _, groupIndex := range t.findGroups(w.kind) {
			for _, raisesFloor := range []bool{false, true} {
				r := request{
					sender: grpcSender{retryingDriver{unaryDriver{live}}}, object: t.newObject(w.kind, groupIndex),
					inputs:  []model.Input{newUniqueWrite(w.kind, w.verb, t.serial.Add(1))},
					writeID: &pb.WriteId{Client: rand.Uint64() | 1, Sequence: 1, FirstAttemptMs: time.Now().UnixMilli()},
				}
				copies.Go(func() error { return deliverCopy(ctx, paused, r) })
				retries.Go(func() error { return t.sendRetryAndSuccessor(ctx, r, raisesFloor) })
			}
		}
	}
	err := retries.Wait()
	resume()
	return errors.Join(err, copies.Wait())
}

// deliverCopy requires that a copy reaches the log. The audit shows whether it took effect.
func deliverCopy(ctx context.Context, paused grpc.ClientConnInterface, r request) error {
	_, err := retryingDriver{unaryDriver{paused}}.Do(ctx, newCall(r.object, r.inputs[0], r.writeID))
	if err != nil && pb.ErrorFrom(err).Cause != pb.Cause_STALE_WRITE {
		return fmt.Errorf("the paused node did not deliver its copy: %w", err)
	}
	return nil
}

// sendRetryAndSuccessor sends a write and then another. With raisesFloor the second acknowledges the
// first, so that the group drops the first's result and can reject the copy only by the floor.
func (t *Traffic) sendRetryAndSuccessor(ctx context.Context, r request, raisesFloor bool) error {
	if err := t.executeRequest(ctx, r)[0].err; err != nil {
		return err
	}
	r.inputs = []model.Input{newUniqueWrite(r.object.Kind, r.inputs[0].Verb, t.serial.Add(1))}
	r.writeID = &pb.WriteId{Client: r.writeID.Client, Sequence: 2, FirstAttemptMs: r.writeID.FirstAttemptMs}
	if raisesFloor {
		r.writeID.Floor = 1
	}
	return t.executeRequest(ctx, r)[0].err
}
