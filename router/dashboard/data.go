package dashboard

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (s server) clampPageSize(space peerv1.Space, count int32) int32 {
	return int32(min(int64(count), s.findUniverse(space.Universe).Limits().GetPageItems()))
}

func (s server) listStructures(r request) (any, error) {
	space, err := r.parseSpace()
	if err != nil {
		return nil, err
	}
	return search[*pb.Structure]{
		fetchPage: func(count int32, token string) ([]*pb.Structure, string, error) {
			page, err := r.session.ListStructures(r.Context(), &pb.ListStructuresRequest{
				Universe: space.Universe, Scope: space.Scope, Count: s.clampPageSize(space, count), PageToken: token,
			})
			return page.GetStructures(), page.GetNextPageToken(), err
		},
		matches: func(f filter, structure *pb.Structure) bool { return f.matches(structure.Name) },
	}.listPage(r, "structures", encodeMessage)
}

// listItems filters a map's items by key, and a queue's by value.
func (s server) listItems(r request) (any, error) {
	space, kind, err := r.parseStructureKind()
	if err != nil {
		return nil, err
	}
	name := r.getParam("name")
	items := search[*pb.Item]{
		fetchPage: func(count int32, token string) ([]*pb.Item, string, error) {
			page, err := r.session.ListItems(r.Context(), &pb.ListItemsRequest{
				Universe: space.Universe, Scope: space.Scope, Kind: kind, Name: name, Count: s.clampPageSize(space, count), PageToken: token,
			})
			return page.GetItems(), page.GetNextPageToken(), err
		},
		matches: func(f filter, item *pb.Item) bool { return f.matches(item.Value) },
	}
	if kind != pb.Kind_QUEUE {
		items.matches = func(f filter, item *pb.Item) bool { return f.matches(item.Key) }
		items.isSame = func(a, b *pb.Item) bool { return a.Key == b.Key }
		items.findExact = func(key string) (*pb.Item, bool) {
			// The filter need not be a valid key, and the scan has reported any other error.
			item, _ := r.session.BrowseItem(r.Context(), kind, &pb.GetRequest{Universe: space.Universe, Scope: space.Scope, Name: name, Key: key})
			return item, item != nil
		}
	}
	return items.listPage(r, "items", encodeMessage)
}

func (server) getItem(r request) (any, error) {
	space, kind, err := r.parseStructureKind()
	if err != nil {
		return nil, err
	}
	item, failure := r.session.BrowseItem(r.Context(), kind, &pb.GetRequest{
		Universe: space.Universe, Scope: space.Scope, Name: r.getParam("name"), Key: r.getParam("key"),
	})
	if failure != nil {
		return nil, failure
	}
	return &pb.GetResponse{Item: item}, nil
}

func (server) flushSpace(r request) (any, error) {
	space, err := r.parseSpace()
	if err != nil {
		return nil, err
	}
	return r.session.Control().Flush(r.Context(), &pb.FlushRequest{Universe: space.Universe, Scope: space.Scope})
}

func (server) getOperation(r request) (any, error) {
	space, err := r.parseSpace()
	if err != nil {
		return nil, err
	}
	return r.session.Control().GetOperation(r.Context(), &pb.GetOperationRequest{Universe: space.Universe, Scope: space.Scope, Id: r.getParam("id")})
}
