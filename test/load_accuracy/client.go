package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/live"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// clientPool makes the Go clients of one run. Memory-store calls keep no state in a client, so the servers
// share the driver's: one that dialed during the run would delay the first calls, and with them the windows.
// Each server that calls a data store has its own, with its budgets, queues and cache.
type clientPool struct {
	target driver.Target

	mu      sync.Mutex
	clients []*client.Client
}

func (p *clientPool) newLazyClient(universe int64) func() (*client.Client, error) {
	return sync.OnceValues(func() (*client.Client, error) {
		c, err := client.Dial(context.Background(), client.Config{Addrs: p.target.Addrs, APIKey: p.target.APIKey, Universe: universe})
		if err == nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.clients = append(p.clients, c)
		}
		return c, err
	})
}

func (p *clientPool) close() {
	for _, c := range p.clients {
		_ = c.Close()
	}
}

func (p *clientPool) newClient(server *game.Server, backend *live.Backend) game.Client {
	return &realClient{backend: backend, shared: backend.Driver().(*client.Client), own: p.newLazyClient(server.Game().Universe)}
}

// realClient is a game.Client that makes each call through the Go client's public API.
type realClient struct {
	backend *live.Backend
	shared  *client.Client
	own     func() (*client.Client, error)
	players int
}

func (r *realClient) SetPlayers(players int) { r.players = players }

func (r *realClient) Execute(op *game.Operation) {
	call, isUpdate, players := op.Request, op.Transform != nil, r.players
	if isUpdate {
		call = op.Transform(nil) // A workload's transform ignores what was read.
	}
	r.backend.Go(func() func() {
		reply, err := r.makeCall(context.Background(), call, isUpdate, players)
		if err != nil {
			reply = pb.Failed(pb.ErrorFrom(err))
		}
		return func() {
			if errors.Is(err, client.ErrQueueFull) {
				op.Sample.Bucket = ratelimit.NewRequest(call.GetData(), ratelimit.Read).Bucket
			}
			op.Finish(reply)
		}
	})
}

func (r *realClient) makeCall(ctx context.Context, call *pb.Call, isUpdate bool, players int) (_ *pb.Reply, err error) {
	if data := call.GetData(); data != nil {
		return &pb.Reply{}, r.makeDataCall(ctx, data, isUpdate, players)
	}
	c := r.shared
	if !isUpdate {
		return c.Do(ctx, call)
	}
	set := call.RequestMessage().(*pb.SetRequest)
	value, ttl := json.RawMessage(set.Value), client.TTL(time.Duration(set.GetTtlMs())*time.Millisecond)
	if set.SortKey == nil {
		_, _, err = client.NewHashMap[json.RawMessage](c, set.Name).Update(ctx, set.Key,
			func(json.RawMessage, bool) (json.RawMessage, error) { return value, nil }, ttl)
	} else {
		_, _, err = client.NewSortedMap[json.RawMessage](c, set.Name).Update(ctx, set.Key,
			func(client.Item[json.RawMessage], bool) (json.RawMessage, client.SortKey, error) {
				return value, client.Number(set.SortKey.GetNumber()), nil
			}, ttl)
	}
	return &pb.Reply{}, err
}

func (r *realClient) makeDataCall(ctx context.Context, call *pb.DataCall, isUpdate bool, players int) error {
	c, err := r.own()
	if err != nil {
		return err
	}
	// ReportPlayers would give the same budget, and also add to the users that the run has set.
	request := ratelimit.NewRequest(call, ratelimit.Read)
	if err := c.SetRateLimitForRequestType(client.RequestType(request.Bucket), ratelimit.DefaultRates[request.Bucket].PerMinute(players), 0); err != nil {
		return err
	}
	switch store, m := client.NewDataStore[json.RawMessage](c, request.Store), method.OfData(call); {
	case m == method.DataGet:
		_, _, err = store.Get(ctx, request.Key)
	case m == method.DataSet && !isUpdate:
		_, err = store.Set(ctx, request.Key, json.RawMessage(call.GetSet().Value))
	case m == method.OrderedSet && !isUpdate:
		err = client.NewOrderedDataStore(c, request.Store).Set(ctx, request.Key, call.GetOrderedSet().Value)
	default:
		err = fmt.Errorf("the comparison has no client call for %s", m)
	}
	return err
}
