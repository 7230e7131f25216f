package method

import pb "github.com/playshard/playshard/proto/playshard/v1"

const (
	hashMap       = pb.Kind_HASH_MAP
	sortedMap     = pb.Kind_SORTED_MAP
	queue         = pb.Kind_QUEUE
	standardStore = pb.Kind_DATA_STORE
	orderedStore  = pb.Kind_ORDERED_DATA_STORE
)

// The methods of the MemoryStore service.
var (
	HashMapGet       = register(Descriptor{Name: "HashMapGet", HistoryID: 1, Kind: hashMap, Permission: pb.PermitHashMapRead, ChartedUpdate: HashMapUpdate})
	HashMapSet       = register(Descriptor{Name: "HashMapSet", HistoryID: 2, Kind: hashMap, Permission: pb.PermitHashMapWrite, Writes: true, ChartedUpdate: HashMapUpdate})
	HashMapRemove    = register(Descriptor{Name: "HashMapRemove", HistoryID: 4, Kind: hashMap, Permission: pb.PermitHashMapWrite, Writes: true})
	HashMapList      = register(Descriptor{Name: "HashMapList", HistoryID: 5, Kind: hashMap, Permission: pb.PermitHashMapRead, Fanout: AllPartitions})
	HashMapBatchGet  = register(Descriptor{Name: "HashMapBatchGet", HistoryID: 6, Kind: hashMap, Permission: pb.PermitHashMapRead, Fanout: KeyList})
	HashMapIncrement = register(Descriptor{Name: "HashMapIncrement", HistoryID: 18, Kind: hashMap, Permission: pb.PermitHashMapWrite, Writes: true})
	HashMapMultiGet  = register(Descriptor{Name: "HashMapMultiGet", HistoryID: 19, Kind: hashMap, Permission: pb.PermitHashMapRead, Fanout: PerKey})
	HashMapMultiSet  = register(Descriptor{Name: "HashMapMultiSet", HistoryID: 20, Kind: hashMap, Permission: pb.PermitHashMapWrite, Writes: true, Fanout: PerKey})

	LockAcquire = register(Descriptor{Name: "LockAcquire", HistoryID: 25, Kind: hashMap, Permission: pb.PermitHashMapWrite, Writes: true})
	LockRenew   = register(Descriptor{Name: "LockRenew", HistoryID: 26, Kind: hashMap, Permission: pb.PermitHashMapWrite, Writes: true})
	LockRelease = register(Descriptor{Name: "LockRelease", HistoryID: 27, Kind: hashMap, Permission: pb.PermitHashMapWrite, Writes: true})

	SortedMapGet       = register(Descriptor{Name: "SortedMapGet", HistoryID: 7, Kind: sortedMap, Permission: pb.PermitSortedMapRead, ChartedUpdate: SortedMapUpdate})
	SortedMapSet       = register(Descriptor{Name: "SortedMapSet", HistoryID: 8, Kind: sortedMap, Permission: pb.PermitSortedMapWrite, Writes: true, ChartedUpdate: SortedMapUpdate})
	SortedMapRemove    = register(Descriptor{Name: "SortedMapRemove", HistoryID: 10, Kind: sortedMap, Permission: pb.PermitSortedMapWrite, Writes: true})
	SortedMapRange     = register(Descriptor{Name: "SortedMapRange", HistoryID: 11, Kind: sortedMap, Permission: pb.PermitSortedMapRead})
	SortedMapSize      = register(Descriptor{Name: "SortedMapSize", HistoryID: 12, Kind: sortedMap, Permission: pb.PermitSortedMapRead})
	SortedMapIncrement = register(Descriptor{Name: "SortedMapIncrement", HistoryID: 21, Kind: sortedMap, Permission: pb.PermitSortedMapWrite, Writes: true})
	SortedMapMultiGet  = register(Descriptor{Name: "SortedMapMultiGet", HistoryID: 22, Kind: sortedMap, Permission: pb.PermitSortedMapRead, Fanout: PerKey})
	SortedMapMultiSet  = register(Descriptor{Name: "SortedMapMultiSet", HistoryID: 23, Kind: sortedMap, Permission: pb.PermitSortedMapWrite, Writes: true, Fanout: PerKey})
	SortedMapRank      = register(Descriptor{Name: "SortedMapRank", HistoryID: 24, Kind: sortedMap, Permission: pb.PermitSortedMapRead})

	QueueAdd     = register(Descriptor{Name: "QueueAdd", HistoryID: 13, Kind: queue, Permission: pb.PermitQueueAdd, Writes: true})
	QueueRead    = register(Descriptor{Name: "QueueRead", HistoryID: 14, Kind: queue, Permission: pb.PermitQueueDequeue, Writes: true})
	QueueRemove  = register(Descriptor{Name: "QueueRemove", HistoryID: 15, Kind: queue, Permission: pb.PermitQueueDiscard, Writes: true})
	QueueSize    = register(Descriptor{Name: "QueueSize", HistoryID: 16, Kind: queue, Permission: pb.PermitQueueDequeue})
	QueueAbandon = register(Descriptor{Name: "QueueAbandon", Kind: queue, Permission: pb.PermitQueueDequeue, Writes: true})
	QueueCancel  = register(Descriptor{Name: "QueueCancel", HistoryID: 28, Kind: queue, Permission: pb.PermitQueueDiscard, Writes: true})
	QueueExtend  = register(Descriptor{Name: "QueueExtend", HistoryID: 29, Kind: queue, Permission: pb.PermitQueueDequeue, Writes: true})
)

// Memory-store traffic that is charted under a name of its own.
var (
	HashMapUpdate   = registerCharted(Descriptor{Name: "HashMapUpdate", HistoryID: 3, Kind: hashMap})
	SortedMapUpdate = registerCharted(Descriptor{Name: "SortedMapUpdate", HistoryID: 9, Kind: sortedMap})
	Watch           = registerCharted(Descriptor{Name: "Watch", HistoryID: 17})
	// WatchDelivery is the changes that are sent to a watcher. It spends no request quota.
	WatchDelivery = registerCharted(Descriptor{Name: "WatchDelivery", HistoryID: 30})
)

// The methods of the DataStore service.
var (
	DataGet           = registerData(Descriptor{Name: "Get", HistoryID: 1, Kind: standardStore, Permission: pb.PermitEntryRead, Budget: pb.DataBudget_STANDARD_READ})
	DataSet           = registerData(Descriptor{Name: "Set", HistoryID: 2, Kind: standardStore, Permission: pb.PermitEntryUpdate, Budget: pb.DataBudget_STANDARD_WRITE, Writes: true})
	DataIncrement     = registerData(Descriptor{Name: "Increment", HistoryID: 3, Kind: standardStore, Permission: pb.PermitEntryUpdate, Budget: pb.DataBudget_STANDARD_WRITE, Writes: true})
	DataRemove        = registerData(Descriptor{Name: "Remove", HistoryID: 4, Kind: standardStore, Permission: pb.PermitEntryDelete, Budget: pb.DataBudget_STANDARD_REMOVE, Writes: true})
	DataRemoveVersion = registerData(Descriptor{Name: "RemoveVersion", HistoryID: 5, Kind: standardStore, Permission: pb.PermitEntryDelete, Budget: pb.DataBudget_STANDARD_REMOVE, Writes: true})
	DataListKeys      = registerData(Descriptor{Name: "ListKeys", HistoryID: 6, Kind: standardStore, Permission: pb.PermitEntryList, Budget: pb.DataBudget_STANDARD_LIST, Fanout: AllPartitions})
	DataListVersions  = registerData(Descriptor{Name: "ListVersions", HistoryID: 7, Kind: standardStore, Permission: pb.PermitVersionList, Budget: pb.DataBudget_STANDARD_LIST})
	DataListStores    = registerData(Descriptor{Name: "ListStores", HistoryID: 8, Kind: standardStore, Permission: pb.PermitStoreList, Budget: pb.DataBudget_STANDARD_LIST, Fanout: AllPartitions})
	DataDeleteStore   = registerData(Descriptor{Name: "DeleteStore", HistoryID: 9, Kind: standardStore, Permission: pb.PermitStoreDelete, Budget: pb.DataBudget_STANDARD_REMOVE, Writes: true, Fanout: AllPartitions})
	DataUndeleteStore = registerData(Descriptor{Name: "UndeleteStore", HistoryID: 10, Kind: standardStore, Permission: pb.PermitStoreDelete, Budget: pb.DataBudget_STANDARD_REMOVE, Writes: true, Fanout: AllPartitions})
	DataSnapshot      = registerData(Descriptor{Name: "Snapshot", HistoryID: 11, Kind: standardStore, Permission: pb.PermitStoreSnapshot, Budget: pb.DataBudget_SNAPSHOTS, Writes: true, Fanout: AllPartitions})

	OrderedGet       = registerData(Descriptor{Name: "OrderedGet", HistoryID: 12, Kind: orderedStore, Permission: pb.PermitOrderedRead, Budget: pb.DataBudget_ORDERED_READ})
	OrderedSet       = registerData(Descriptor{Name: "OrderedSet", HistoryID: 13, Kind: orderedStore, Permission: pb.PermitOrderedWrite, Budget: pb.DataBudget_ORDERED_WRITE, Writes: true})
	OrderedIncrement = registerData(Descriptor{Name: "OrderedIncrement", HistoryID: 14, Kind: orderedStore, Permission: pb.PermitOrderedWrite, Budget: pb.DataBudget_ORDERED_WRITE, Writes: true})
	OrderedRemove    = registerData(Descriptor{Name: "OrderedRemove", HistoryID: 15, Kind: orderedStore, Permission: pb.PermitOrderedWrite, Budget: pb.DataBudget_ORDERED_REMOVE, Writes: true})
	OrderedBatchGet  = registerData(Descriptor{Name: "OrderedBatchGet", HistoryID: 16, Kind: orderedStore, Permission: pb.PermitOrderedRead, Budget: pb.DataBudget_ORDERED_READ, Fanout: KeyList})
	OrderedList      = registerData(Descriptor{Name: "OrderedList", HistoryID: 17, Kind: orderedStore, Permission: pb.PermitOrderedRead, Budget: pb.DataBudget_ORDERED_LIST})
)

func registerData(row Descriptor) *Descriptor {
	row.Family = DataStore
	return register(row)
}
