package dashboard

import (
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// maxCallBytes leaves room for the indentation and the escapes of the largest value.
	maxCallBytes = 8 * pb.MaxDataValueBytes
	// copiesPerBody is how many times its length a body counts for in the node's memory account.
	copiesPerBody = 3
)

// editMethods are the methods that the editors call.
var editMethods = []*method.Descriptor{
	method.HashMapSet, method.HashMapRemove, method.SortedMapSet, method.SortedMapRemove, method.QueueAdd, method.QueueCancel,
	method.DataSet, method.DataRemove, method.DataDeleteStore, method.DataUndeleteStore, method.OrderedSet, method.OrderedRemove,
}

// runEdit makes the pb.Call in the request's body, with the permissions, limits and costs of any other call. The
// parameter "universe" says whose share of the node's memory holds the body.
func (server) runEdit(r request) (any, error) {
	universe, err := r.parseUniverse()
	if err != nil {
		return nil, err
	}
	if !r.session.CanAccess(universe) {
		return nil, pb.Errorf(pb.Status_AccessDenied, pb.Cause_NOT_PERMITTED, "universe %d does not exist, or the API key does not cover it", universe)
	}
	if r.ContentLength < 0 || r.ContentLength > maxCallBytes {
		return nil, pb.Invalidf("the request must have a Content-Length of at most %d bytes", maxCallBytes)
	}
	defer r.session.CloseRequest()
	if err := r.session.OpenRequest(universe); err != nil {
		return nil, err
	}
	if err := r.session.ReserveRequest(r.Context(), copiesPerBody*r.ContentLength); err != nil {
		return nil, err
	}
	call := &pb.Call{}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = protojson.Unmarshal(body, call)
	}
	if err != nil {
		return nil, pb.Invalidf("the body must be a playshard.v1.Call in JSON: %v", err)
	}
	if m, _ := method.Unwrap(call); !slices.Contains(editMethods, m) {
		return nil, pb.Invalidf("the call must be one of the writes that the dashboard makes")
	}
	reply := r.session.Do(r.Context(), call)
	if err := reply.GetError(); err != nil {
		return nil, err
	}
	return reply, nil
}
