package dashboard

import (
	"cmp"
	"slices"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

// Store is a row of the list of data stores. An ordered store has only its name.
type Store struct {
	Name string `json:"name"`
	// Keys counts removed ones too, until they are purged.
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
	// ExpiresAtMs is when a deleted store will be purged.
	ExpiresAtMs int64 `json:"expiresAtMs"`
}

func (server) listStores(r request) (any, error) {
	universe, kind, err := r.parseStoreKind()
	if err != nil {
		return nil, err
	}
	prefix, _ := filter(r.getParam("filter")).getPrefix()
	return search[*peerv1.StoreState]{
		fetchPage: func(count int32, token string) ([]*peerv1.StoreState, string, error) {
			states, nextToken, failure := r.session.BrowseStores(r.Context(), kind, &pb.ListStoresRequest{Universe: universe, Prefix: prefix, Count: count, PageToken: token})
			if failure != nil {
				return nil, "", failure
			}
			return states, nextToken, nil
		},
		matches: func(f filter, state *peerv1.StoreState) bool { return f.matches(state.Store.Name) },
	}.listPage(r, "stores", func(s *peerv1.StoreState) any { return Store{s.Store.Name, s.Keys, s.Bytes, s.Store.ExpiresAtMs} })
}

func (server) listScopes(r request) (any, error) {
	universe, kind, err := r.parseStoreKind()
	if err != nil {
		return nil, err
	}
	return r.fetchScopes(universe, kind, r.getParam("pageToken"))
}

func (r request) fetchScopes(universe int64, kind pb.Kind, token string) (*pb.EntryPage, error) {
	page, err := r.session.BrowseScopes(r.Context(), kind, &pb.ListEntriesRequest{Universe: universe, Store: r.getParam("store"), Count: pageItems, PageToken: token})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// listEntries takes the parameter "storeScope". Without it, it lists every scope of a standard store, and of an ordered
// one the global scope or else the first.
func (server) listEntries(r request) (any, error) {
	universe, kind, err := r.parseStoreKind()
	if err != nil {
		return nil, err
	}
	scope := r.getParam("storeScope")
	var scopes []*pb.Entry
	if scope == "" && (kind == pb.Kind_ORDERED_DATA_STORE || r.getParam("filter") != "") {
		page, err := r.fetchScopes(universe, kind, "")
		if err != nil {
			return nil, err
		}
		scopes = page.Entries
	}
	mainScope := cmp.Or(scope, pb.GlobalScope)
	if len(scopes) > 0 && !slices.ContainsFunc(scopes, func(e *pb.Entry) bool { return e.Scope == pb.GlobalScope }) {
		mainScope = scopes[0].Scope
	}
	if kind == pb.Kind_ORDERED_DATA_STORE {
		return r.listOrderedEntries(universe, mainScope)
	}
	return r.listStandardEntries(universe, mainScope, scope == "" && len(scopes) != 1)
}

// listStandardEntries looks up the exact key in mainScope. A filter with a slash also matches "scope/key".
func (r request) listStandardEntries(universe int64, mainScope string, allScopes bool) (any, error) {
	fetchKeys := func(list *pb.ListEntriesRequest) (*pb.EntryPage, error) {
		list.Universe, list.Store = universe, r.getParam("store")
		return callAsBrowser(r, (*pb.DataReply).GetEntries, &pb.DataCall{Request: &pb.DataCall_ListKeys{ListKeys: list}})
	}
	prefix, _ := filter(r.getParam("filter")).getPrefix()
	if allScopes || strings.Contains(prefix, "/") { // The index is of no use.
		prefix = ""
	}
	return search[*pb.Entry]{
		fetchPage: func(count int32, token string) ([]*pb.Entry, string, error) {
			page, err := fetchKeys(&pb.ListEntriesRequest{Scope: mainScope, AllScopes: allScopes, Prefix: prefix, Count: count, PageToken: token})
			return page.GetEntries(), page.GetNextPageToken(), err
		},
		matches: func(f filter, e *pb.Entry) bool {
			return f.matches(e.Key) || strings.Contains(string(f), "/") && f.matches(e.Scope+"/"+e.Key)
		},
		findExact: func(key string) (*pb.Entry, bool) {
			page, _ := fetchKeys(&pb.ListEntriesRequest{Scope: mainScope, Prefix: key, Count: 1})
			if entries := page.GetEntries(); len(entries) > 0 && entries[0].Key == key {
				return entries[0], true
			}
			return nil, false
		},
		isSame: func(a, b *pb.Entry) bool { return a.Scope == b.Scope && a.Key == b.Key },
	}.listPage(r, "entries", encodeMessage)
}

func (r request) listOrderedEntries(universe int64, scope string) (any, error) {
	page, err := search[*pb.OrderedEntry]{
		fetchPage: func(count int32, token string) ([]*pb.OrderedEntry, string, error) {
			page, err := callAsBrowser(r, (*pb.DataReply).GetOrderedPage, &pb.DataCall{Request: &pb.DataCall_OrderedList{OrderedList: &pb.ListOrderedRequest{
				Universe: universe, Store: r.getParam("store"), Scope: scope, Descending: true, Count: min(count, pb.MaxOrderedPage), PageToken: token,
			}}})
			return page.GetEntries(), page.GetNextPageToken(), err
		},
		matches: func(f filter, e *pb.OrderedEntry) bool { return f.matches(e.Key) },
		findExact: func(key string) (*pb.OrderedEntry, bool) {
			response, _ := r.fetchOrderedEntry(universe, scope, key)
			return response.GetEntry(), response.GetEntry() != nil
		},
		isSame: func(a, b *pb.OrderedEntry) bool { return a.Key == b.Key },
	}.listPage(r, "entries", encodeMessage)
	if err != nil {
		return nil, err
	}
	page["scope"] = scope
	return page, nil
}

func (r request) fetchOrderedEntry(universe int64, scope, key string) (*pb.OrderedResponse, error) {
	return callAsBrowser(r, (*pb.DataReply).GetOrdered, &pb.DataCall{Request: &pb.DataCall_OrderedGet{OrderedGet: &pb.GetOrderedRequest{
		Universe: universe, Store: r.getParam("store"), Scope: scope, Key: key,
	}}})
}

func (server) listVersions(r request) (any, error) {
	universe, err := r.parseUniverse()
	if err != nil {
		return nil, err
	}
	scope, key := r.getEntryPath()
	return callAsBrowser(r, (*pb.DataReply).GetEntries, &pb.DataCall{Request: &pb.DataCall_ListVersions{ListVersions: &pb.ListVersionsRequest{
		Universe: universe, Store: r.getParam("store"), Scope: scope, Key: key, Descending: true, Count: pageItems, PageToken: r.getParam("pageToken"),
	}}})
}

func (server) getEntry(r request) (any, error) {
	universe, kind, err := r.parseStoreKind()
	if err != nil {
		return nil, err
	}
	scope, key := r.getEntryPath()
	if kind == pb.Kind_ORDERED_DATA_STORE {
		return r.fetchOrderedEntry(universe, scope, key)
	}
	return callAsBrowser(r, (*pb.DataReply).GetEntry, &pb.DataCall{Request: &pb.DataCall_Get{Get: &pb.GetEntryRequest{
		Universe: universe, Store: r.getParam("store"), Scope: scope, Key: key, Version: r.getParam("version"),
	}}})
}

func callAsBrowser[T any](r request, getResponse func(*pb.DataReply) *T, call *pb.DataCall) (*T, error) {
	reply, err := r.session.DoData(r.Context(), call, api.Browsing)
	if err != nil {
		return nil, err
	}
	return getResponse(reply), nil
}
