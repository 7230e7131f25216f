package datastore

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// PartitionOf returns where a record belongs in a cluster of count memory partitions. A store's own
// record belongs to its home.
func PartitionOf(count int, r *pb.DataRecord) uint32 {
	kind := pb.Kind_DATA_STORE
	if r.GetOrdered() != nil {
		kind = pb.Kind_ORDERED_DATA_STORE
	}
	return partition.OfData(count, r.Universe, kind, r.Store, r.Scope, r.Key)
}

// CheckRecord returns an error if r cannot be loaded. It omits the size limits that a universe may change,
// since they may have been higher when the record was written.
func CheckRecord(r *pb.DataRecord) error {
	if err := checkContent(r); err != nil {
		return fmt.Errorf("the record of key %.64q in data store %.64q of universe %d: %w", r.GetKey(), r.GetStore(), r.GetUniverse(), err)
	}
	return nil
}

func checkContent(r *pb.DataRecord) error {
	about, ordered := r.GetAbout(), r.GetOrdered()
	switch {
	case r.GetStore() == "":
		return errors.New("it names no store")
	case about != nil && (r.Scope != "" || r.Key != ""):
		return errors.New("it is about a whole store, and has a scope or a key")
	case about != nil && (!isTime(about.CreatedAtMs) || !isTime(about.UpdatedAtMs) || !isTime(about.ExpiresAtMs)):
		return errors.New("a time is out of range")
	case about != nil:
		return nil
	case r.Key == "" || r.Scope == "" || strings.Contains(r.Scope, "/"):
		return errors.New("it needs a key, and a scope without a slash")
	case ordered != nil && ordered.Version == 0:
		return errors.New("its version is zero, expected at least 1")
	case ordered != nil:
		return nil
	case r.GetVersion() == nil:
		return errors.New("it is empty, or of a kind that this build of Playshard does not know")
	default:
		return checkVersion(r.GetVersion())
	}
}

func isTime(ms int64) bool { return 0 <= ms && ms <= maxMs }

func checkVersion(v *pb.DataRecord_Version) error {
	id, ok := parseVersionID(v.Id)
	tombstone := len(v.PackedValue) == 0
	switch {
	case !ok || id.counter == 0 || !isTime(ticksToMs(id.created)) || !isTime(ticksToMs(id.written)):
		return fmt.Errorf("%.64q is not a version id", v.Id)
	case !isTime(v.ExpiresAtMs) || (v.ExpiresAtMs != 0) != (tombstone || v.Replaced):
		return errors.New("replaced versions and tombstones need an expiry, and no other version may have one")
	case v.Metadata != "" && (v.Metadata[0] != '{' || !json.Valid([]byte(v.Metadata))):
		return errors.New("its metadata is not a JSON object")
	case tombstone && v.ValueBytes != 0:
		return errors.New("its value is missing")
	case tombstone:
		return nil
	}
	value, err := unpackValue(v.PackedValue, v.ValueBytes)
	if err != nil {
		return fmt.Errorf("its value cannot be unpacked: %w", err)
	}
	if !json.Valid(value) || !utf8.Valid(value) {
		return errors.New("its value is not JSON")
	}
	return nil
}
