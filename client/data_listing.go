package client

import (
	"context"
	"iter"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Listing is one page from a data store. Each costs a request.
type Listing[T any] struct {
	Items []T
	// Next is the cursor of the next page, or empty on the last one. An empty page need not be the last.
	Next string
}

func buildListing[M, T any](messages []M, next string, convert func(M) T) Listing[T] {
	l := Listing[T]{Next: next}
	for _, m := range messages {
		l.Items = append(l.Items, convert(m))
	}
	return l
}

// iteratePages yields the items of every page.
func iteratePages[T any](fetch func(cursor string) (Listing[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			page, err := fetch(cursor)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

// KeyQuery selects keys of a standard data store.
type KeyQuery struct {
	Prefix string
	// PageSize is 50 by default, and at most 256.
	PageSize int
	// ExcludeDeleted leaves out the keys whose latest version is a tombstone.
	ExcludeDeleted bool
}

// ListKeys returns a page of keys. The first page's cursor is empty.
func (s *DataStore[T]) ListKeys(ctx context.Context, q KeyQuery, cursor string) (Listing[string], error) {
	m := &pb.ListEntriesRequest{
		Universe: s.universe, Store: s.name, AllScopes: s.allScopes,
		Prefix: q.Prefix, Count: clampToInt32(q.PageSize), ExcludeDeleted: q.ExcludeDeleted, PageToken: cursor,
	}
	if !s.allScopes {
		if err := s.checkScope(s.scope); err != nil {
			return Listing[string]{}, err
		}
		m.Scope = s.scope
	}
	reply, err := s.client.readUncached(ctx, &pb.DataCall{Request: &pb.DataCall_ListKeys{ListKeys: m}}, methodListKeys)
	page := reply.GetEntries()
	return buildListing(page.GetEntries(), page.GetNextPageToken(), func(e *pb.Entry) string {
		if s.allScopes {
			return e.Scope + "/" + e.Key
		}
		return e.Key
	}), err
}

// Keys yields keys, a page to a request. Nothing follows an error.
func (s *DataStore[T]) Keys(ctx context.Context, q KeyQuery) iter.Seq2[string, error] {
	return iteratePages(func(cursor string) (Listing[string], error) { return s.ListKeys(ctx, q, cursor) })
}

// StoreInfo describes a standard data store.
type StoreInfo struct {
	Name                 string
	CreatedAt, UpdatedAt time.Time
	// ExpiresAt is when a deleted store will be purged, and otherwise zero.
	ExpiresAt time.Time
}

// StoreQuery selects standard data stores.
type StoreQuery struct {
	Prefix string
	// PageSize is 32 by default, and at most 100.
	PageSize       int
	IncludeDeleted bool
}

// ListDataStores returns a page of the universe's standard data stores. The first page's cursor is empty.
func (c *Client) ListDataStores(ctx context.Context, q StoreQuery, cursor string) (Listing[StoreInfo], error) {
	reply, err := c.readUncached(ctx, &pb.DataCall{Request: &pb.DataCall_ListStores{ListStores: &pb.ListStoresRequest{
		Universe: c.cfg.Universe, Prefix: q.Prefix, Count: clampToInt32(q.PageSize), ShowDeleted: q.IncludeDeleted, PageToken: cursor,
	}}}, methodListStores)
	page := reply.GetStores()
	return buildListing(page.GetStores(), page.GetNextPageToken(), func(s *pb.Store) StoreInfo {
		info := StoreInfo{Name: s.Name, CreatedAt: time.UnixMilli(s.CreatedAtMs), UpdatedAt: time.UnixMilli(s.UpdatedAtMs)}
		if s.ExpiresAtMs != 0 {
			info.ExpiresAt = time.UnixMilli(s.ExpiresAtMs)
		}
		return info
	}), err
}

// DataStores yields the universe's standard data stores, a page to a request. Nothing follows an error.
func (c *Client) DataStores(ctx context.Context, q StoreQuery) iter.Seq2[StoreInfo, error] {
	return iteratePages(func(cursor string) (Listing[StoreInfo], error) { return c.ListDataStores(ctx, q, cursor) })
}
