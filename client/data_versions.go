package client

import (
	"context"
	"iter"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// VersionInfo describes a version of a key that is still kept.
type VersionInfo struct {
	Version string
	// CreatedAt is when the version was written.
	CreatedAt time.Time
	// Deleted marks a tombstone.
	Deleted bool
}

// VersionQuery selects a key's versions. The zero value selects all, the oldest first.
type VersionQuery struct {
	Descending bool
	// From and To are inclusive bounds on when a version was written. The zero time is none.
	From, To time.Time
	// PageSize is 1,024 by default, and at most.
	PageSize int
}

// ListVersions returns a page of a key's versions. The first page's cursor is empty.
func (s *DataStore[T]) ListVersions(ctx context.Context, key string, q VersionQuery, cursor string) (_ Listing[VersionInfo], err error) {
	m := &pb.ListVersionsRequest{
		Universe: s.universe, Store: s.name, Descending: q.Descending,
		MinMs: toUnixMs(q.From), MaxMs: toUnixMs(q.To), Count: clampToInt32(q.PageSize), PageToken: cursor,
	}
	if m.Scope, m.Key, err = s.splitScopedKey(key); err != nil {
		return Listing[VersionInfo]{}, err
	}
	reply, err := s.client.readUncached(ctx, &pb.DataCall{Request: &pb.DataCall_ListVersions{ListVersions: m}}, methodListVersions)
	page := reply.GetEntries()
	return buildListing(page.GetEntries(), page.GetNextPageToken(), func(e *pb.Entry) VersionInfo {
		return VersionInfo{e.Version, time.UnixMilli(e.UpdatedAtMs), e.Deleted}
	}), err
}

// Versions yields a key's versions, a page to a request. Nothing follows an error.
func (s *DataStore[T]) Versions(ctx context.Context, key string, q VersionQuery) iter.Seq2[VersionInfo, error] {
	return iteratePages(func(cursor string) (Listing[VersionInfo], error) { return s.ListVersions(ctx, key, q, cursor) })
}

// GetVersion returns one version of a key. A tombstone, or a version that is no longer kept, is not found.
func (s *DataStore[T]) GetVersion(ctx context.Context, key, version string) (entry DataEntry[T], found bool, err error) {
	if version == "" { // The cluster would treat it as the current one.
		return entry, false, newLocalErrorf(pb.Status_InvalidRequest, "the version is empty")
	}
	return s.readPastVersion(ctx, key, methodGetVersion, func(m *pb.GetEntryRequest) { m.Version = version })
}

// GetVersionAt returns the newest kept version that was written at or before a time, which may be up
// to 10 minutes ahead.
func (s *DataStore[T]) GetVersionAt(ctx context.Context, key string, at time.Time) (entry DataEntry[T], found bool, err error) {
	return s.readPastVersion(ctx, key, methodGetVersionAt, func(m *pb.GetEntryRequest) { m.AtMs = new(toUnixMs(at)) })
}

func (s *DataStore[T]) readPastVersion(ctx context.Context, key string, m engineMethod, setSelector func(*pb.GetEntryRequest)) (DataEntry[T], bool, error) {
	call, err := s.newGetCall(key)
	if err != nil {
		return DataEntry[T]{}, false, err
	}
	setSelector(call.GetGet())
	reply, err := s.client.readUncached(ctx, call, m)
	return decodeEntry[T](key, reply.GetEntry().GetEntry(), err)
}

// RemoveVersion destroys one version, and writes no tombstone. Without its current version, a key is absent.
func (s *DataStore[T]) RemoveVersion(ctx context.Context, key, version string) (err error) {
	m := &pb.RemoveVersionRequest{Universe: s.universe, Store: s.name, Version: version}
	if m.Scope, m.Key, err = s.splitScopedKey(key); err != nil {
		return err
	}
	_, err = s.writeKey(ctx, &pb.DataCall{Request: &pb.DataCall_RemoveVersion{RemoveVersion: m}}, methodRemoveVersion)
	return err
}

func toUnixMs(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
