package main

import (
	"cmp"
	"context"
	"time"

	"github.com/playshard/playshard/client"
)

func newClientMemoryOperations(c *client.Client) operations {
	hash, board, queue := client.NewHashMap[string](c, structure), client.NewSortedMap[string](c, structure), client.NewQueue[string](c, structure)
	const lifetime = client.TTL(ttl)
	set := func(r request) error { return discardResult(hash.Set(callContext, r.key, r.getText(), lifetime)) }
	rank := func(r request) error {
		return discardResult(board.Set(callContext, r.key, r.getText(), lifetime, client.Number(r.score)))
	}
	add := func(r request) error { return discardResult(queue.Add(callContext, r.getText(), lifetime)) }
	checkRange := func(of client.Range) error {
		items, err := board.Range(callContext, of)
		return checkCount(err, "items", len(items), of.Count)
	}
	return operations{
		hashSet: set,
		hashGet: func(r request) error {
			value, _, err := hash.Get(callContext, r.key)
			return checkCount(err, "bytes", len(value), len(r.getText()))
		},
		hashGetMany: func(r request) error {
			items, err := hash.GetMany(callContext, r.page...)
			return checkCount(err, "items", len(items), pageItems)
		},
		hashList: func(request) error {
			listed, err := hash.List(callContext, pageItems, "")
			return checkCount(err, "items", len(listed.Items), pageItems)
		},
		hashUpdate: func(r request) error {
			_, _, err := hash.Update(callContext, r.ownKey, func(string, bool) (string, error) { return r.getText(), nil }, lifetime)
			return err
		},
		hashReplace: chainOnOwnKey(func(r request) error { return hash.Remove(callContext, r.key) }, set),

		sortedSet: rank,
		sortedGet: func(r request) error {
			item, _, err := board.Get(callContext, r.key)
			return checkCount(err, "bytes", len(item.Value), len(r.getText()))
		},
		sortedTop: func(request) error { return checkRange(client.Range{Descending: true, Count: topItems}) },
		sortedRange: func(r request) error {
			return checkRange(client.Range{Lower: client.Bound{SortKey: client.Number(r.getRangeStart())}, Count: pageItems})
		},
		sortedSize: func(request) error { return discardResult(board.Size(callContext)) },
		sortedUpdate: func(r request) error {
			_, _, err := board.Update(callContext, r.ownKey, func(client.Item[string], bool) (string, client.SortKey, error) {
				return r.getText(), client.Number(r.score), nil
			}, lifetime)
			return err
		},
		sortedReplace: chainOnOwnKey(func(r request) error { return board.Remove(callContext, r.key) }, rank),

		queueAdd: add,
		// Every caller adds before it reads, so no read finds the queue empty.
		queueCycle: chainCalls(add, func(request) error {
			batch, err := queue.Read(callContext, 1, client.Wait(0))
			if err := checkCount(err, "items", len(batch.Items), 1); err != nil {
				return err
			}
			return queue.Remove(callContext, batch.ReadID)
		}),
		queueSize: func(request) error { return discardResult(queue.Size(callContext)) },
	}
}

// batchMap is either kind of map.
type batchMap interface {
	GetBatch(context.Context, ...string) ([]client.GetResult[string], error)
	SetBatch(context.Context, ...client.Write[string]) ([]client.SetResult, error)
}

func newClientExtensionOperations(s *system, c *client.Client) operations {
	hash, board, queue := client.NewHashMap[string](c, structure), client.NewSortedMap[string](c, structure), client.NewQueue[string](c, structure)
	sums, held, sharded := client.NewHashMap[int64](c, counters), client.NewLocks(c, locks), client.NewShardedMap[string](c, "sharded", shards)
	const lifetime = client.TTL(ttl)
	return mergeOperations(newClientWatchOperations(s, c), operations{
		hashIncrement: func(r request) error { return discardResult(sums.Increment(callContext, r.key, 1)) },
		hashGetBatch:  newGetBatch(hash), hashSetBatch: newSetBatch(hash, false),

		sortedIncrement: func(r request) error { return discardResult(board.Increment(callContext, r.key, 1, "")) },
		sortedGetBatch:  newGetBatch(board), sortedSetBatch: newSetBatch(board, true),
		sortedRank: func(r request) error {
			ranked, err := board.Rank(callContext, r.key, client.Around{Descending: true})
			return checkCount(err, "bytes", len(ranked.Item.Value), len(r.getText()))
		},
		sortedAround: func(r request) error {
			ranked, err := board.Rank(callContext, r.key, client.Around{Descending: true, Before: pageItems / 2, After: pageItems / 2})
			return checkNeighborCount(err, len(ranked.Items))
		},

		shardedSet: func(r request) error {
			return discardResult(sharded.Set(callContext, r.key, r.getText(), lifetime, client.Number(r.score)))
		},
		shardedTop: func(request) error {
			items, err := sharded.Top(callContext, pageItems)
			return checkCount(err, "items", len(items), pageItems)
		},

		lockCycle: func(r request) error {
			lease, err := held.Take(callContext, r.ownKey)
			if err != nil {
				return err
			}
			return held.Release(callContext, r.ownKey, lease.Token)
		},
		queueCancel: func(r request) error {
			id, err := queue.Add(callContext, r.getText(), lifetime)
			if err != nil {
				return err
			}
			gone, err := queue.Cancel(callContext, id)
			return checkCount(err, "items", boolToInt(gone.Removed), 1)
		},
		queueExtend: func(r request) error { return runExtendCycle(queue, r) },
	})
}

func newGetBatch(m batchMap) call {
	return func(r request) error {
		results, err := m.GetBatch(callContext, r.page...)
		found := 0
		for _, result := range results {
			found, err = found+boolToInt(result.Found), cmp.Or(err, result.Err)
		}
		return checkCount(err, "items", found, pageItems)
	}
}

func newSetBatch(m batchMap, sorted bool) call {
	return func(r request) error {
		writes := make([]client.Write[string], len(r.page))
		for i, key := range r.page {
			if writes[i] = (client.Write[string]{Key: key, Value: r.getText(), TTL: ttl}); sorted {
				writes[i].SortKey = client.Number(r.score)
			}
		}
		results, err := m.SetBatch(callContext, writes...)
		for _, result := range results {
			err = cmp.Or(err, result.Err)
		}
		return checkCount(err, "results", len(results), pageItems)
	}
}

func runExtendCycle(queue *client.Queue[string], r request) error {
	if _, err := queue.Add(callContext, r.getText(), client.TTL(ttl)); err != nil {
		return err
	}
	batch, err := queue.Read(callContext, 1, client.Wait(0))
	if err != nil {
		return err
	}
	kept, err := queue.Extend(callContext, batch.ReadID, time.Minute)
	if err := checkCount(err, "items", len(kept.IDs), 1); err != nil {
		return err
	}
	return queue.Remove(callContext, batch.ReadID)
}

func newClientWatchOperations(s *system, c *client.Client) operations {
	hash := client.NewHashMap[string](c, getWatchedMapName(goClient))
	return newWatchOperations(s, func(seen func(string)) error {
		w, err := hash.Watch(s.ctx)
		if err != nil {
			return err
		}
		defer w.Close()
		var change client.Change[string]
		for ; err == nil; change, err = w.Next() {
			seen(change.Key)
		}
		return err
	}, func(r request) error {
		return discardResult(hash.Set(callContext, r.key, r.getText(), client.TTL(ttl)))
	})
}

// boolToInt returns 1 for true and 0 for false.
func boolToInt(value bool) int {
	if value {
		return 1
	}
	return 0
}
