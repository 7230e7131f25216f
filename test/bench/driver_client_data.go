package main

import (
	"github.com/playshard/playshard/client"
)

func newClientDataOperations(c *client.Client) operations {
	store, sums, ordered := client.NewDataStore[string](c, structure), client.NewDataStore[int64](c, counters), client.NewOrderedDataStore(c, structure)
	set := func(r request) error { return discardResult(store.Set(callContext, r.key, r.getText())) }
	rank := func(r request) error { return ordered.Set(callContext, r.key, int64(r.score)) }
	return operations{
		dataSet: set,
		dataGet: func(r request) error {
			value, _, err := store.Get(callContext, r.key, client.SkipCache)
			return checkCount(err, "bytes", len(value), len(r.getText()))
		},
		dataUpdate: func(r request) error {
			_, _, err := store.Update(callContext, r.ownKey, func(string, bool) (string, error) { return r.getText(), nil })
			return err
		},
		dataIncrement: func(r request) error { return discardResult(sums.Increment(callContext, r.key, 1)) },
		dataReplace: chainOnOwnKey(func(r request) error {
			_, found, err := store.Remove(callContext, r.key)
			return checkCount(err, "entries", boolToInt(found), 1)
		}, set),
		dataList: func(request) error {
			listed, err := store.ListKeys(callContext, client.KeyQuery{PageSize: pageItems}, "")
			return checkCount(err, "keys", len(listed.Items), pageItems)
		},
		dataVersions: func(r request) error {
			listed, err := store.ListVersions(callContext, r.key, client.VersionQuery{PageSize: 1}, "")
			return checkCount(err, "versions", len(listed.Items), 1)
		},

		orderedSet: rank,
		orderedGet: func(r request) error {
			_, found, err := ordered.Get(callContext, r.key, client.SkipCache)
			return checkCount(err, "entries", boolToInt(found), 1)
		},
		orderedGetMany: func(r request) error {
			found, err := ordered.BatchGet(callContext, r.page...)
			return checkCount(err, "entries", len(found), pageItems)
		},
		orderedIncrement: func(r request) error { return discardResult(ordered.Increment(callContext, r.key, 1)) },
		orderedReplace: chainOnOwnKey(func(r request) error {
			_, found, err := ordered.Remove(callContext, r.key)
			return checkCount(err, "entries", boolToInt(found), 1)
		}, rank),
		orderedPage: func(r request) error {
			listed, err := ordered.GetSorted(callContext, client.SortedQuery{PageSize: pageItems, Min: new(int64(r.getRangeStart()))}, "")
			return checkCount(err, "entries", len(listed.Items), pageItems)
		},
	}
}
