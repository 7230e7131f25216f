package client

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// DataEntry is one version of a key in a standard data store.
type DataEntry[T any] struct {
	Key   string
	Value T
	// Version is new on every write.
	Version string
	// CreatedAt is when the key was first written, and UpdatedAt when this version was.
	CreatedAt, UpdatedAt time.Time
	UserIDs              UserIDs
	Metadata             Metadata
}

// EntryOption is an option of a write to a standard data store: UserIDs or Metadata. Update keeps
// whichever it is not given, and the other writes erase it.
type EntryOption interface{ applyEntry(attributes) attributes }

// UserIDs names up to 4 users whose data an entry holds.
type UserIDs []int64

// Metadata is up to 300 bytes of JSON that are kept beside an entry's value. A number in it comes
// back as a json.Number.
type Metadata map[string]any

// attributes holds the options of a write. A nil field was not given.
type attributes struct {
	userIDs  *UserIDs
	metadata *Metadata
}

func (ids UserIDs) applyEntry(a attributes) attributes {
	a.userIDs = &ids
	return a
}

func (m Metadata) applyEntry(a attributes) attributes {
	a.metadata = &m
	return a
}

func collectAttributes(opts []EntryOption) (a attributes) {
	for _, option := range opts {
		a = option.applyEntry(a)
	}
	return a
}

// encodeAttributes returns the user ids and metadata to write. Those that were not given come from kept, which
// may be nil. The result shares nothing with the caller's slice or map.
func (a attributes) encodeAttributes(kept *pb.Entry) (userIDs []int64, metadata string, err error) {
	userIDs = kept.GetUserIds()
	if a.userIDs != nil {
		userIDs = append([]int64(nil), *a.userIDs...) // An empty list becomes nil, as in a reply.
	}
	if a.metadata == nil {
		metadata = kept.GetMetadata()
	} else if len(*a.metadata) > 0 {
		metadata, err = marshalValue(*a.metadata)
	}
	return userIDs, metadata, convertEncodeError(err, pb.Status_AttributeFormatError)
}

// isStoredMetadata reports whether m is what stored decodes to.
func isStoredMetadata(m Metadata, stored string) bool {
	decoded, err := unmarshalValue[Metadata](stored)
	return err == nil && reflect.DeepEqual(m, decoded)
}

func decodeEntryValue[T any](key string, entry *pb.Entry) (T, error) {
	value, err := decodeValue[T](entry.Value)
	if err != nil {
		return value, &DecodeError{Key: key, Value: json.RawMessage(entry.Value), Err: err}
	}
	return value, nil
}

// decodeEntry decodes the result of a call. It returns false if the call failed, or entry is nil or a tombstone.
func decodeEntry[T any](key string, entry *pb.Entry, err error) (DataEntry[T], bool, error) {
	if entry == nil || entry.Deleted || err != nil {
		return DataEntry[T]{}, false, err
	}
	e := DataEntry[T]{
		Key: key, Version: entry.Version, UserIDs: slices.Clone(entry.UserIds),
		CreatedAt: time.UnixMilli(entry.CreatedAtMs), UpdatedAt: time.UnixMilli(entry.UpdatedAtMs),
	}
	if entry.Metadata != "" {
		if e.Metadata, err = unmarshalValue[Metadata](entry.Metadata); err != nil {
			return e, true, &DecodeError{Key: key, Value: json.RawMessage(entry.Metadata), Err: err}
		}
	}
	e.Value, err = decodeEntryValue[T](key, entry)
	return e, true, err
}
