package backup

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/playshard/playshard/node/datastore"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

const (
	maxIDBytes = 64
	// maxLastVersion leaves space for the versions of a restore, and for many epochs after it.
	maxLastVersion = 1 << 62
	// maxDeadlineMs is the end of the year 9999.
	maxDeadlineMs = 253_402_300_799_999
	// A restore logs an item with the name of its structure and itemBytes more. A part may come to
	// maxLoadBytes in that form, so that it fits in a log entry.
	itemBytes    = 32
	maxLoadBytes = 2 << 20
	// maxDataBytes is that bound for a part's data-store records, one of which may hold the largest value.
	maxDataBytes = pb.MaxDataValueBytes + 256<<10
)

// Checker validates the parts of one backup in order, and rejects what no cluster would have written. It does not
// check items against their universe's limits, which may have been lowered since they were stored.
type Checker struct {
	// Items counts the items checked so far.
	Items int64
	Ended bool

	header    *pb.BackupHeader
	universes map[int64]bool
}

// Check validates the next part.
func (c *Checker) Check(part *pb.BackupPart) error {
	switch {
	case c.Ended || (c.header == nil) != (part.GetHeader() != nil):
		return newDamagedError("its parts are out of order")
	case part.SizeVT() > wire.MaxRequestBytes:
		return newDamagedError("a part has %d bytes, and the limit is %d", part.SizeVT(), wire.MaxRequestBytes)
	case part.GetHeader() != nil:
		return c.checkHeader(part.GetHeader())
	case part.GetItems() != nil:
		return cmp.Or(c.checkItems(part.GetItems()), c.checkRecords(part.GetItems().Data))
	case part.GetEnd() == nil:
		return newDamagedError("a part is of an unknown kind")
	case c.Items != c.header.Items:
		return newDamagedError("it has %d items, and its header says %d", c.Items, c.header.Items)
	}
	c.Ended = true
	return nil
}

func (c *Checker) checkHeader(header *pb.BackupHeader) error {
	if header.Id == "" || len(header.Id) > maxIDBytes || header.LastVersion > maxLastVersion {
		return newDamagedError("its id must have 1 to %d bytes, and its last version be at most %d", maxIDBytes, uint64(maxLastVersion))
	}
	c.header, c.universes = header, map[int64]bool{}
	for _, u := range header.Universes {
		if u.Id <= 0 || c.universes[u.Id] {
			return newDamagedError("universe %d is listed twice, or is not a positive id", u.Id)
		}
		c.universes[u.Id] = true
	}
	for _, key := range header.Keys {
		if key.Key.GetId() == "" || len(key.SecretSha256) != sha256.Size {
			return newDamagedError("an API key lacks its id or its hash")
		}
	}
	return nil
}

func (c *Checker) checkItems(items *pb.BackupItems) error {
	loadBytes := 0
	for _, run := range items.Runs {
		if !c.universes[run.Universe] || pb.Scope_name[int32(run.Scope)] == "" || run.Kind < 0 || run.Kind > pb.Kind_QUEUE || !isName(run.Name) {
			return newDamagedError("structure %.64q of universe %d has no valid universe, scope, kind or name", run.Name, run.Universe)
		}
		if slices.ContainsFunc(run.Items, func(item *pb.Item) bool { return !isValidItem(run.Kind, item) }) {
			return newDamagedError("structure %.64q of universe %d has an invalid item", run.Name, run.Universe)
		}
		c.Items += int64(len(run.Items))
		loadBytes += run.SizeVT() + len(run.Items)*(itemBytes+len(run.Name))
	}
	if loadBytes > maxLoadBytes {
		return newDamagedError("a part's items come to %d bytes, and the limit is %d", loadBytes, maxLoadBytes)
	}
	return nil
}

func (c *Checker) checkRecords(records []*pb.DataRecord) error {
	if size := (&pb.BackupItems{Data: records}).SizeVT(); size > maxDataBytes {
		return newDamagedError("a part's records come to %d bytes, and the limit is %d", size, maxDataBytes)
	}
	for _, record := range records {
		if !c.universes[record.Universe] {
			return newDamagedError("data store %.64q is of universe %d, which is not listed", record.Store, record.Universe)
		}
		if err := datastore.CheckRecord(record); err != nil {
			return newDamagedError("%w", err)
		}
	}
	c.Items += int64(len(records))
	return nil
}

func isValidItem(kind pb.Kind, item *pb.Item) bool {
	keyed := kind == pb.Kind_QUEUE && item.Key == "" || kind != pb.Kind_QUEUE && isName(item.Key)
	return keyed && item.ExpiresAtMs <= maxDeadlineMs && utf8.ValidString(item.Value) && json.Valid([]byte(item.Value)) &&
		isFinite(item.Priority) && isFinite(item.SortKey.GetNumber()) && utf8.ValidString(item.SortKey.GetText())
}

func isFinite(n float64) bool { return !math.IsNaN(n) && !math.IsInf(n, 0) }

func isName(text string) bool { return text != "" && utf8.ValidString(text) }
