package transfer

// This file holds the lines of hash maps, sorted maps and queues.

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/playshard/playshard/cmd/playshard/settings"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

const (
	ttlField      = "ttl"
	sortKeyField  = "sortKey"
	priorityField = "priority"
)

// writeItemLine writes an item with its remaining lifetime, which unlike its deadline is still valid on a later day.
func (s *Store) writeItemLine(w io.Writer, item *pb.Item, nowMs int64) error {
	line := struct {
		Key        string         `json:"key,omitempty"`
		Value      jsontext.Value `json:"value"`
		SortKey    any            `json:"sortKey,omitzero"`
		Priority   float64        `json:"priority,omitzero"`
		TTLSeconds int64          `json:"ttl"`
	}{Value: jsontext.Value(item.Value), Priority: item.Priority, TTLSeconds: max((item.ExpiresAtMs-nowMs+999)/1000, 1)}
	if s.Kind != pb.Kind_QUEUE {
		line.Key = item.Key
	}
	switch key := item.SortKey.GetKey().(type) {
	case *pb.SortKey_Number:
		line.SortKey = key.Number
	case *pb.SortKey_Text:
		line.SortKey = key.Text
	}
	return writeJSONLine(w, line)
}

func (s *Store) parseMapItem(f fields) (lineCall, error) {
	key, keyErr := f.parseText(keyField, "")
	ttlMs, ttlErr := f.parseTTL()
	sortKey, sortKeyErr := f.parseSortKey()
	if err := cmp.Or(keyErr, ttlErr, sortKeyErr); err != nil {
		return lineCall{}, err
	}
	set := &pb.SetRequest{Universe: s.Universe, Scope: s.MemoryScope, Name: s.Name, Key: key, Value: f[valueField], TtlMs: ttlMs, SortKey: sortKey}
	itemBytes, rejection := api.CheckSet(set, s.Limits)
	if rejection != nil {
		return lineCall{}, rejection
	}
	setMethod := method.HashMapSet
	if s.Kind == pb.Kind_SORTED_MAP {
		setMethod = method.SortedMapSet
	}
	return lineCall{call: setMethod.Wrap(set), target: target{key: key}, itemBytes: itemBytes}, nil
}

// parseQueueItem gives every item the same target, so that an import adds them one at a time and keeps their order.
func (s *Store) parseQueueItem(f fields) (_ lineCall, err error) {
	add := &pb.AddRequest{Universe: s.Universe, Scope: s.MemoryScope, Name: s.Name, Value: f[valueField]}
	if add.TtlMs, err = f.parseTTL(); err != nil {
		return lineCall{}, err
	}
	if f.has(priorityField) {
		if add.Priority, err = strconv.ParseFloat(strings.Trim(f[priorityField], `"`), 64); err != nil {
			return lineCall{}, fmt.Errorf("%q is %.60s, and must be a number that fits a 64-bit float", priorityField, f[priorityField])
		}
	}
	itemBytes, rejection := api.CheckAdd(add, s.Limits)
	if rejection != nil {
		return lineCall{}, rejection
	}
	return lineCall{call: method.QueueAdd.Wrap(add), itemBytes: itemBytes}, nil
}

// parseTTL returns milliseconds, or nil for the default.
func (f fields) parseTTL() (*int64, error) {
	if !f.has(ttlField) {
		return nil, nil
	}
	ttl, err := settings.ParseDuration(strings.Trim(f[ttlField], `"`))
	if err != nil || ttl < time.Millisecond {
		return nil, fmt.Errorf(`%q is %.60s, and must be at least 1 ms: a number of seconds, or a duration such as "10m" or "45d"`, ttlField, f[ttlField])
	}
	return new(ttl.Milliseconds()), nil
}

func (f fields) parseSortKey() (*pb.SortKey, error) {
	if !f.has(sortKeyField) {
		return nil, nil
	}
	var key any
	if json.Unmarshal([]byte(f[sortKeyField]), &key) == nil {
		switch key := key.(type) {
		case float64:
			return &pb.SortKey{Key: &pb.SortKey_Number{Number: key}}, nil
		case string:
			return &pb.SortKey{Key: &pb.SortKey_Text{Text: key}}, nil
		}
	}
	return nil, fmt.Errorf("%q is %.60s, and must be a number that fits a 64-bit float, or a string of Unicode text", sortKeyField, f[sortKeyField])
}
