package main

import (
	"errors"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/load/driver"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// unaryDriver makes unary calls with gRPC's default codec, as a client in any language would.
// Each caller uses one node, whichever node leads its keys.
type unaryDriver struct {
	*devCluster
	universe int64
}

func (u unaryDriver) invoke(r request, m *method.Descriptor, message proto.Message) (*pb.Reply, error) {
	return driver.Invoke(u.authContext, u.conns[r.caller%nodeCount], m.Wrap(message))
}

// sendRequest is invoke for a call whose reply needs no check.
func (u unaryDriver) sendRequest(r request, m *method.Descriptor, message proto.Message) error {
	return discardResult(u.invoke(r, m, message))
}

func (u unaryDriver) newMemoryOperations() operations {
	hash := unaryMap{unaryDriver: u, get: method.HashMapGet, set: method.HashMapSet, remove: method.HashMapRemove}
	board := unaryMap{unaryDriver: u, get: method.SortedMapGet, set: method.SortedMapSet, remove: method.SortedMapRemove}
	checkPage := func(reply *pb.Reply, err error) error {
		return checkCount(err, "items", len(reply.GetPage().GetItems()), pageItems)
	}
	size := &pb.SizeRequest{Universe: u.universe, Name: structure}
	return operations{
		hashSet: hash.setItem, hashGet: hash.getItem,
		hashUpdate: chainOnOwnKey(hash.updateItem), hashReplace: chainOnOwnKey(hash.removeItem, hash.setItem),
		sortedSet: board.setItem, sortedGet: board.getItem,
		sortedUpdate: chainOnOwnKey(board.updateItem), sortedReplace: chainOnOwnKey(board.removeItem, board.setItem),
		hashGetMany: func(r request) error {
			return checkPage(u.invoke(r, method.HashMapBatchGet, &pb.BatchGetRequest{Universe: u.universe, Name: structure, Keys: r.page}))
		},
		hashList: func(r request) error {
			return checkPage(u.invoke(r, method.HashMapList, &pb.ListRequest{Universe: u.universe, Name: structure, Count: pageItems}))
		},
		sortedRange: func(r request) error {
			return checkPage(u.invoke(r, method.SortedMapRange, &pb.RangeRequest{
				Universe: u.universe, Name: structure, Count: pageItems, Lower: &pb.Bound{SortKey: newSortKey(r.getRangeStart())},
			}))
		},
		sortedSize: func(r request) error { return u.sendRequest(r, method.SortedMapSize, size) },
		queueSize:  func(r request) error { return u.sendRequest(r, method.QueueSize, size) },
		queueCycle: func(r request) error { return u.runQueueCycle(r, false) },
	}
}

func (u unaryDriver) newExtensionOperations() operations {
	newIncrement := func(m *method.Descriptor, name string) call {
		return func(r request) error {
			return u.sendRequest(r, m, &pb.IncrementRequest{Universe: u.universe, Name: name, Key: r.key, Delta: "1"})
		}
	}
	getRank := func(r request, neighborCount int32) (itemCount int, err error) {
		reply, err := u.invoke(r, method.SortedMapRank, &pb.RankRequest{
			Universe: u.universe, Name: structure, Key: r.key, Descending: true, Before: neighborCount, After: neighborCount,
		})
		return len(reply.GetRank().GetItems()), err
	}
	return mergeOperations(u.newWatchOperations(), operations{
		hashIncrement: newIncrement(method.HashMapIncrement, counters), sortedIncrement: newIncrement(method.SortedMapIncrement, structure),
		hashGetBatch: u.newGetBatch(method.HashMapMultiGet), sortedGetBatch: u.newGetBatch(method.SortedMapMultiGet),
		hashSetBatch: u.newSetBatch(method.HashMapMultiSet), sortedSetBatch: u.newSetBatch(method.SortedMapMultiSet),
		sortedRank: func(r request) error {
			itemCount, err := getRank(r, 0)
			return checkCount(err, "items", itemCount, 1)
		},
		sortedAround: func(r request) error {
			itemCount, err := getRank(r, pageItems/2)
			return checkNeighborCount(err, itemCount)
		},
		lockCycle: func(r request) error {
			lock := &pb.LockRequest{Universe: u.universe, Name: locks, Key: r.ownKey}
			reply, err := u.invoke(r, method.LockAcquire, lock)
			if err != nil {
				return err
			}
			lock.Token = reply.GetLock().Token
			return u.sendRequest(r, method.LockRelease, lock)
		},
		queueCancel: func(r request) error {
			reply, err := u.addToQueue(r)
			if err != nil {
				return err
			}
			reply, err = u.invoke(r, method.QueueCancel, &pb.CancelRequest{Universe: u.universe, Name: structure, Id: reply.GetAdd().Id})
			return checkCount(err, "items", boolToInt(reply.GetCancel().GetRemoved()), 1)
		},
		queueExtend: func(r request) error { return u.runQueueCycle(r, true) },
	})
}

func (u unaryDriver) addToQueue(r request) (*pb.Reply, error) {
	return u.invoke(r, method.QueueAdd, &pb.AddRequest{Universe: u.universe, Name: structure, Value: r.value, TtlMs: new(ttl.Milliseconds())})
}

func (u unaryDriver) runQueueCycle(r request, extend bool) error {
	if _, err := u.addToQueue(r); err != nil {
		return err
	}
	reply, err := u.invoke(r, method.QueueRead, &pb.ReadRequest{Universe: u.universe, Name: structure, Count: 1})
	if err := checkCount(err, "items", len(reply.GetRead().GetItems()), 1); err != nil {
		return err
	}
	readID := reply.GetRead().ReadId
	if extend {
		if err := u.sendRequest(r, method.QueueExtend, &pb.ExtendRequest{Universe: u.universe, Name: structure, ReadId: readID}); err != nil {
			return err
		}
	}
	return u.sendRequest(r, method.QueueRemove, &pb.DiscardRequest{Universe: u.universe, Name: structure, ReadId: readID})
}

// checkAllFound returns an error unless a batch has found each of its pageItems keys.
func checkAllFound(reply *pb.Reply, err error) error {
	foundCount := 0
	for _, result := range reply.GetMulti().GetResults() {
		if result.Error != nil {
			return errors.New(result.Error.Message)
		}
		foundCount += boolToInt(result.Found)
	}
	return checkCount(err, "items", foundCount, pageItems)
}

func (u unaryDriver) newGetBatch(m *method.Descriptor) call {
	return func(r request) error {
		return checkAllFound(u.invoke(r, m, &pb.BatchGetRequest{Universe: u.universe, Name: structure, Keys: r.page}))
	}
}

func (u unaryDriver) newSetBatch(m *method.Descriptor) call {
	return func(r request) error {
		entries := make([]*pb.MultiSetRequest_Entry, len(r.page))
		for i, key := range r.page {
			entries[i] = &pb.MultiSetRequest_Entry{Key: key, Value: r.value, TtlMs: new(ttl.Milliseconds())}
			if m.Kind == pb.Kind_SORTED_MAP {
				entries[i].SortKey = newSortKey(r.score)
			}
		}
		return checkAllFound(u.invoke(r, m, &pb.MultiSetRequest{Universe: u.universe, Name: structure, Entries: entries}))
	}
}

func (u unaryDriver) newWatchOperations() operations {
	name := getWatchedMapName(unary)
	return newWatchOperations(u.system, func(seen func(string)) error {
		ctx := metadata.AppendToOutgoingContext(u.ctx, pb.KeyHeader, u.apiKey)
		changes, err := u.watcher.Watch(ctx, &pb.WatchRequest{Universe: u.universe, Name: name})
		var batch *pb.WatchResponse
		for err == nil {
			batch, err = changes.Recv()
			for _, change := range batch.GetChanges() {
				seen(change.Item.GetKey())
			}
		}
		return err
	}, func(r request) error {
		return u.sendRequest(r, method.HashMapSet, &pb.SetRequest{Universe: u.universe, Name: name, Key: r.key, Value: r.value, TtlMs: new(ttl.Milliseconds())})
	})
}

func newSortKey(score float64) *pb.SortKey {
	return &pb.SortKey{Key: &pb.SortKey_Number{Number: score}}
}

// unaryMap holds the methods that both kinds of map have.
type unaryMap struct {
	unaryDriver
	get, set, remove *method.Descriptor
}

func (m unaryMap) newSetRequest(r request) *pb.SetRequest {
	set := &pb.SetRequest{Universe: m.universe, Name: structure, Key: r.key, Value: r.value, TtlMs: new(ttl.Milliseconds())}
	if m.set.Kind == pb.Kind_SORTED_MAP {
		set.SortKey = newSortKey(r.score)
	}
	return set
}

func (m unaryMap) setItem(r request) error { return m.sendRequest(r, m.set, m.newSetRequest(r)) }

func (m unaryMap) getItem(r request) error {
	reply, err := m.invoke(r, m.get, &pb.GetRequest{Universe: m.universe, Name: structure, Key: r.key})
	return checkCount(err, "bytes", len(reply.GetGet().GetItem().GetValue()), len(r.value))
}

func (m unaryMap) updateItem(r request) error {
	reply, err := m.invoke(r, m.get, &pb.GetRequest{Universe: m.universe, Name: structure, Key: r.key, ForUpdate: true})
	if err != nil {
		return err
	}
	set := m.newSetRequest(r)
	set.Update, set.IfVersion = pb.SetRequest_COMMIT, new(reply.GetGet().GetItem().GetVersion())
	return m.sendRequest(r, m.set, set)
}

func (m unaryMap) removeItem(r request) error {
	return m.sendRequest(r, m.remove, &pb.RemoveRequest{Universe: m.universe, Name: structure, Key: r.key})
}
