package main

import (
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (u unaryDriver) newDataOperations() operations {
	getEntry := func(r request) (*pb.Entry, error) {
		reply, err := u.invoke(r, method.DataGet, &pb.GetEntryRequest{Universe: u.universe, Store: structure, Key: r.key})
		return reply.GetData().GetEntry().GetEntry(), err
	}
	setIfVersion := func(r request, version string) error {
		return u.sendRequest(r, method.DataSet, &pb.SetEntryRequest{Universe: u.universe, Store: structure, Key: r.key, Value: r.value, IfVersion: version})
	}
	setEntry := func(r request) error { return setIfVersion(r, "") }
	return mergeOperations(u.newOrderedOperations(), operations{
		dataSet: setEntry,
		dataGet: func(r request) error {
			entry, err := getEntry(r)
			return checkCount(err, "bytes", len(entry.GetValue()), len(r.value))
		},
		dataUpdate: chainOnOwnKey(func(r request) error {
			entry, err := getEntry(r)
			if err != nil {
				return err
			}
			return setIfVersion(r, entry.GetVersion())
		}),
		dataIncrement: func(r request) error {
			return u.sendRequest(r, method.DataIncrement, &pb.IncrementEntryRequest{Universe: u.universe, Store: counters, Key: r.key, Delta: 1})
		},
		dataReplace: chainOnOwnKey(func(r request) error {
			return u.sendRequest(r, method.DataRemove, &pb.RemoveEntryRequest{Universe: u.universe, Store: structure, Key: r.key})
		}, setEntry),
		dataList: func(r request) error {
			reply, err := u.invoke(r, method.DataListKeys, &pb.ListEntriesRequest{Universe: u.universe, Store: structure, Count: pageItems})
			return checkCount(err, "keys", len(reply.GetData().GetEntries().GetEntries()), pageItems)
		},
		dataVersions: func(r request) error {
			reply, err := u.invoke(r, method.DataListVersions, &pb.ListVersionsRequest{Universe: u.universe, Store: structure, Key: r.key, Count: 1})
			return checkCount(err, "versions", len(reply.GetData().GetEntries().GetEntries()), 1)
		},
	})
}

func (u unaryDriver) newOrderedOperations() operations {
	checkPage := func(reply *pb.Reply, err error) error {
		return checkCount(err, "entries", len(reply.GetData().GetOrderedPage().GetEntries()), pageItems)
	}
	setEntry := func(r request) error {
		return u.sendRequest(r, method.OrderedSet, &pb.SetOrderedRequest{Universe: u.universe, Store: structure, Key: r.key, Value: int64(r.score)})
	}
	return operations{
		orderedSet: setEntry,
		orderedGet: func(r request) error {
			reply, err := u.invoke(r, method.OrderedGet, &pb.GetOrderedRequest{Universe: u.universe, Store: structure, Key: r.key})
			return checkCount(err, "entries", boolToInt(reply.GetData().GetOrdered().GetEntry() != nil), 1)
		},
		orderedGetMany: func(r request) error {
			return checkPage(u.invoke(r, method.OrderedBatchGet, &pb.BatchGetOrderedRequest{Universe: u.universe, Store: structure, Keys: r.page}))
		},
		orderedIncrement: func(r request) error {
			return u.sendRequest(r, method.OrderedIncrement, &pb.IncrementOrderedRequest{Universe: u.universe, Store: structure, Key: r.key, Delta: 1})
		},
		orderedReplace: chainOnOwnKey(func(r request) error {
			return u.sendRequest(r, method.OrderedRemove, &pb.RemoveOrderedRequest{Universe: u.universe, Store: structure, Key: r.key})
		}, setEntry),
		orderedPage: func(r request) error {
			return checkPage(u.invoke(r, method.OrderedList, &pb.ListOrderedRequest{
				Universe: u.universe, Store: structure, Count: pageItems, MinValue: new(int64(r.getRangeStart())),
			}))
		},
	}
}
