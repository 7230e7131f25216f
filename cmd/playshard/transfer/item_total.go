package transfer

import (
	"context"
	"fmt"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// MemoryQuota is the quota that the items of one or more files must fit. Check adds each file's items to it.
type MemoryQuota struct {
	LimitBytes int64
	// Remedy tells the user how to raise the quota.
	Remedy string

	// storedBytes is the size of the items that the import cannot replace, and fileBytes that of the lines so far.
	storedBytes, fileBytes int64
}

// CountStoredItems charges s.MemoryQuota for the items that an import into s cannot replace: those of the other
// structures, and those of a queue itself. It counts none if the API key may not browse.
func (s *Store) CountStoredItems(ctx context.Context) error {
	if s.isDataStore() || s.MemoryQuota == nil {
		return nil
	}
	request := &pb.ListStructuresRequest{Universe: s.Universe, Scope: s.MemoryScope, Count: int32(s.Limits.GetPageItems())}
	for {
		page, err := pb.NewBrowserClient(s.Conn).ListStructures(ctx, request)
		if err != nil && pb.ErrorFrom(err).Status != pb.Status_AccessDenied {
			return err
		}
		for _, structure := range page.GetStructures() {
			if structure.Kind != s.Kind || structure.Name != s.Name || s.Kind == pb.Kind_QUEUE {
				s.MemoryQuota.storedBytes += structure.Bytes
			}
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return nil
		}
	}
}

// addBytes returns an error if the lines so far no longer fit. q may be nil.
func (q *MemoryQuota) addBytes(line int, bytes int64) error {
	if q == nil {
		return nil
	}
	if q.fileBytes += bytes; q.storedBytes+q.fileBytes <= q.LimitBytes {
		return nil
	}
	stored := ""
	if q.storedBytes > 0 {
		stored = fmt.Sprintf(", and stored items have %d", q.storedBytes)
	}
	return fmt.Errorf("line %d: the items up to it have %d bytes%s; the universe's memory quota is %d, so %s", line, q.fileBytes, stored, q.LimitBytes, q.Remedy)
}

// itemTotal adds up the items of one file, to find those that could not fit even an empty structure.
type itemTotal struct {
	*Store
	itemCount, totalBytes int64
	bytesByKey            map[string]int64
}

// addItem returns an error if the items so far exceed a limit. A line replaces an earlier one with its key.
func (t *itemTotal) addItem(n lineCall) error {
	isBounded := t.Kind != pb.Kind_HASH_MAP
	if t.isDataStore() || !isBounded && t.MemoryQuota == nil {
		return nil
	}
	replacedBytes, isReplaced := t.bytesByKey[n.target.key]
	if t.Kind != pb.Kind_QUEUE {
		t.bytesByKey[n.target.key] = n.itemBytes
	}
	if !isReplaced {
		t.itemCount++
	}
	t.totalBytes += n.itemBytes - replacedBytes
	switch {
	case isBounded && t.itemCount > t.Limits.GetStructureItems():
		return fmt.Errorf("line %d: it is item %d; the limit of one structure is %d items", n.line, t.itemCount, t.Limits.GetStructureItems())
	case isBounded && t.totalBytes > t.Limits.GetStructureBytes():
		return fmt.Errorf("line %d: the items up to it have %d bytes; the limit of one structure is %d", n.line, t.totalBytes, t.Limits.GetStructureBytes())
	}
	return t.MemoryQuota.addBytes(n.line, n.itemBytes-replacedBytes)
}
