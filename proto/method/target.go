package method

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// StructureRequest is what the requests of all memory-store methods have in common.
type StructureRequest interface {
	GetUniverse() int64
	GetScope() pb.Scope
	GetName() string
}

// GetRoutingKey returns the key that a request names, the first of its keys if it names many, or "".
func GetRoutingKey(request proto.Message) string {
	switch r := request.(type) {
	case interface{ GetKey() string }:
		return r.GetKey()
	case interface{ GetKeys() []string }:
		if keys := r.GetKeys(); len(keys) > 0 {
			return keys[0]
		}
	case *pb.MultiSetRequest:
		if len(r.Entries) > 0 {
			return r.Entries[0].GetKey()
		}
	}
	return ""
}

// GetDataTarget returns what a data-store call is about. An empty scope is given as pb.GlobalScope.
// The call must hold a request.
func GetDataTarget(call *pb.DataCall) pb.DataTarget {
	d, request := UnwrapData(call)
	return d.GetDataTarget(request)
}

// GetDataTarget is the function of that name for a call that has been unwrapped.
func (d *Descriptor) GetDataTarget(request proto.Message) pb.DataTarget {
	target := pb.DataTarget{Kind: d.Kind}
	if r, ok := request.(interface{ GetUniverse() int64 }); ok {
		target.Universe = r.GetUniverse()
	}
	if r, ok := request.(interface{ GetStore() string }); ok {
		target.Store = r.GetStore()
	}
	if r, ok := request.(interface{ GetScope() string }); ok {
		target.Scope = cmp.Or(r.GetScope(), pb.GlobalScope)
	}
	if r, ok := request.(interface{ GetKey() string }); ok {
		target.Key = r.GetKey()
	}
	return target
}
