package client

import (
	"github.com/playshard/playshard/proto/method"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// structure identifies a hash map, a sorted map or a queue.
type structure struct {
	universe int64
	scope    pb.Scope
	kind     pb.Kind
	name     string
}

// request is a call, and what routing, retries and throttling need to know about it.
type request struct {
	call *pb.Call
	structure
	key       string
	partition uint32
	group     int

	writeID        **pb.WriteId    // Where the call keeps its write id; nil if the client gives it none.
	read           *pb.ReadRequest // Set for a queue read.
	multiPartition bool            // It reaches many partitions, so it has no one leader.
	batch          bool            // Each of its keys has a result of its own.
}

func getStructure(kind pb.Kind, r method.StructureRequest) structure {
	return structure{r.GetUniverse(), r.GetScope(), kind, r.GetName()}
}

// setCall fills in everything but the route. It reports false unless call holds a memory-store request.
func (r *request) setCall(call *pb.Call) bool {
	m, arguments := method.Unwrap(call)
	if m == nil || m.Family != method.MemoryStore {
		return false
	}
	r.call, r.structure = call, getStructure(m.Kind, arguments.(method.StructureRequest))
	r.writeID, r.batch = m.WriteIDField(arguments), m.Fanout == method.PerKey
	switch arguments := arguments.(type) {
	case *pb.ReadRequest:
		r.read = arguments
	case *pb.AbandonRequest:
		r.writeID = nil // Its write id is the read's.
	}
	if m.Kind == pb.Kind_HASH_MAP {
		// A call on many keys is routed by its first, so that such calls are spread over the nodes.
		r.key, r.multiPartition = method.GetRoutingKey(arguments), m.Fanout != method.OnePartition
	}
	return true
}

func (r *request) setRoute(routes *routes) {
	r.partition = partition.Of(len(routes.partitionGroups), r.universe, r.scope, r.kind, r.name, r.key)
	r.group = int(routes.partitionGroups[r.partition])
}
