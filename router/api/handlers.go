package api

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/proto/method"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// memoryHandler starts a memory-store call, with the contract of Call.Start.
type memoryHandler func(*Call, proto.Message) *pb.Error

var memoryHandlers = make([]memoryHandler, len(method.All())) // By Descriptor.Index.

func init() {
	registerHandler((*Call).getItem, method.HashMapGet, method.SortedMapGet)
	registerHandler((*Call).setItem, method.HashMapSet, method.SortedMapSet)
	registerHandler((*Call).removeItem, method.HashMapRemove, method.SortedMapRemove)
	registerHandler((*Call).incrementItem, method.HashMapIncrement, method.SortedMapIncrement)
	registerHandler((*Call).multiGet, method.HashMapMultiGet, method.SortedMapMultiGet)
	registerHandler((*Call).multiSet, method.HashMapMultiSet, method.SortedMapMultiSet)
	registerHandler((*Call).getSize, method.SortedMapSize, method.QueueSize)
	registerHandler((*Call).listHashMap, method.HashMapList)
	registerHandler((*Call).batchGet, method.HashMapBatchGet)
	registerHandler((*Call).getRange, method.SortedMapRange)
	registerHandler((*Call).getRank, method.SortedMapRank)
	registerHandler((*Call).acquireLock, method.LockAcquire)
	registerHandler((*Call).renewLock, method.LockRenew)
	registerHandler((*Call).releaseLock, method.LockRelease)
	registerHandler((*Call).addQueueItem, method.QueueAdd)
	registerHandler((*Call).readQueue, method.QueueRead)
	registerHandler((*Call).discardRead, method.QueueRemove)
	registerHandler((*Call).abandonRead, method.QueueAbandon)
	registerHandler((*Call).cancelQueueItem, method.QueueCancel)
	registerHandler((*Call).extendRead, method.QueueExtend)
}

// registerHandler registers start for methods whose request type is Request.
func registerHandler[Request proto.Message](start func(*Call, Request) *pb.Error, methods ...*method.Descriptor) {
	for _, m := range methods {
		if _, ok := m.NewRequest().(Request); !ok {
			panic(fmt.Sprintf("the handler of %s takes a %T, expected %T", m, *new(Request), m.NewRequest()))
		}
		memoryHandlers[m.Index] = func(c *Call, request proto.Message) *pb.Error { return start(c, request.(Request)) }
	}
}

// dataHandler serves a data-store method.
type dataHandler struct {
	action peerv1.DataOp_Action
	// start takes a call whose arguments have been validated, with the contract of Call.Start.
	start func(*dataCall) *pb.Error
}

var dataHandlers = map[*method.Descriptor]dataHandler{
	method.DataGet:           {peerv1.DataOp_GET, (*dataCall).getEntry},
	method.DataSet:           {peerv1.DataOp_SET, (*dataCall).setEntry},
	method.DataIncrement:     {peerv1.DataOp_INCREMENT, (*dataCall).incrementEntry},
	method.DataRemove:        {peerv1.DataOp_REMOVE, (*dataCall).removeEntry},
	method.DataRemoveVersion: {peerv1.DataOp_REMOVE_VERSION, (*dataCall).removeVersion},
	method.DataListKeys:      {peerv1.DataOp_LIST, (*dataCall).listKeys},
	method.DataListVersions:  {peerv1.DataOp_LIST_VERSIONS, (*dataCall).listVersions},
	method.DataListStores:    {peerv1.DataOp_LIST_STORES, (*dataCall).listStores},
	method.DataDeleteStore:   {peerv1.DataOp_DELETE_STORE, (*dataCall).setStoreDeletion},
	method.DataUndeleteStore: {peerv1.DataOp_UNDELETE_STORE, (*dataCall).setStoreDeletion},
	method.DataSnapshot:      {peerv1.DataOp_SNAPSHOT, (*dataCall).takeSnapshot},
	method.OrderedGet:        {peerv1.DataOp_GET, (*dataCall).sendOrdered},
	method.OrderedSet:        {peerv1.DataOp_SET, (*dataCall).setOrdered},
	method.OrderedIncrement:  {peerv1.DataOp_INCREMENT, (*dataCall).incrementOrdered},
	method.OrderedRemove:     {peerv1.DataOp_REMOVE, (*dataCall).removeOrdered},
	method.OrderedBatchGet:   {peerv1.DataOp_BATCH_GET, (*dataCall).batchGetOrdered},
	method.OrderedList:       {peerv1.DataOp_LIST, (*dataCall).listOrdered},
}
