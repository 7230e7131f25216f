package cli

import (
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
)

const batchHelp = "Each key succeeds or fails by itself, and the exit status is 1 if any failed. " + extensionHelp

type rawWrite = client.Write[json.RawMessage]

// batchMap is a hash map or a sorted map.
type batchMap interface {
	GetBatch(context.Context, ...string) ([]client.GetResult[json.RawMessage], error)
	SetBatch(context.Context, ...rawWrite) ([]client.SetResult, error)
}

func newGetBatchCommand[M batchMap](getMap func(*dataCall) M) *cobra.Command {
	cmd := newDataCommand("get-batch NAME KEY...", "Get up to 200 keys, with a result for each", func(ctx context.Context, d *dataCall) error {
		results, err := getMap(d).GetBatch(ctx, d.args[1:]...)
		if err != nil {
			return err
		}
		b := newBatchListing("VALUE")
		for _, r := range results {
			if r.Found {
				b.addResult(r.Key, convertItem(r.Item), "found", true, string(r.Value), r.Err)
			} else {
				b.addResult(r.Key, object{}, "found", false, "(absent)", r.Err)
			}
		}
		return b.print(d)
	})
	cmd.Long = cmd.Short + ".\n\n" + batchHelp
	return cmd
}

func newSetBatchCommand[M batchMap](getMap func(*dataCall) M) *cobra.Command {
	var ttl time.Duration
	cmd := newDataCommand("set-batch NAME ITEMS", "Store up to 200 items, with a result for each", func(ctx context.Context, d *dataCall) error {
		if d.cmd.Flags().Changed("ttl") && ttl == 0 {
			return errors.New("InvalidExpirationTime: the --ttl of a batch must be above 0")
		}
		writes, err := d.readWrites(ttl)
		if err != nil {
			return err
		}
		results, err := getMap(d).SetBatch(ctx, writes...)
		if err != nil {
			return err
		}
		b := newBatchListing("RESULT")
		for _, r := range results {
			verb := map[bool]string{false: "created", true: "overwrote"}[r.Overwrote]
			b.addResult(r.Key, object{"version": r.Version, "expiresAtMs": r.ExpiresAt.UnixMilli()}, "overwrote", r.Overwrote, verb, r.Err)
		}
		return b.print(d)
	})
	cmd.Long = cmd.Short + ".\n\nITEMS is a JSON array of objects with a key, a value and, if need be, a sortKey and an ifVersion.\n" +
		"With - it is read from standard input.\n" + batchHelp
	addDurationFlag(cmd, "ttl", "every item's lifetime, such as 90, 10m or 7d (default 45d)", func(d time.Duration) { ttl = d })
	return cmd
}

func (d *dataCall) readWrites(ttl time.Duration) (_ []rawWrite, err error) {
	text := []byte(d.args[1])
	if d.args[1] == "-" {
		if text, err = readStdin(d.cmd); err != nil {
			return nil, err
		}
	}
	if !utf8.Valid(text) {
		return nil, errors.New("InvalidRequest: ITEMS is not valid UTF-8")
	}
	var items []batchItem
	if err := jsonv2.Unmarshal(text, &items, batchOptions); err != nil {
		return nil, fmt.Errorf(`InvalidRequest: ITEMS must be one JSON array, like [{"key": "a", "value": 1}]: %w`, err)
	}
	writes := make([]rawWrite, len(items))
	for i, item := range items {
		if writes[i], err = item.toWrite(ttl); err != nil {
			return nil, fmt.Errorf("InvalidRequest: ITEMS[%d]: %w", i, err)
		}
	}
	return writes, nil
}

// batchOptions accept duplicate names and half of a surrogate pair, since a value is stored as it is.
var batchOptions = jsonv2.JoinOptions(
	jsonv2.RejectUnknownMembers(true), jsonv2.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
)

// batchItem is an element of ITEMS. Key and SortKey are raw, so that toWrite can decode them strictly.
type batchItem struct {
	Key, Value, SortKey jsontext.Value
	IfVersion           *uint64
}

func (item batchItem) toWrite(ttl time.Duration) (write rawWrite, err error) {
	write = rawWrite{Value: item.Value, TTL: ttl, IfVersion: item.IfVersion}
	if item.Key != nil && jsonv2.Unmarshal(item.Key, &write.Key) != nil {
		return write, fmt.Errorf("key must be a string of Unicode characters, not %.64s", item.Key)
	}
	if item.SortKey != nil && item.SortKey.Kind() != 'n' {
		if write.SortKey, err = parseJSONSortKey(item.SortKey); err != nil {
			return write, fmt.Errorf("the sortKey of %q %w", write.Key, err)
		}
	}
	return write, nil
}

// parseJSONSortKey decodes a JSON number or string. It rejects half of a surrogate pair.
func parseJSONSortKey(text jsontext.Value) (client.SortKey, error) {
	var key any
	if jsonv2.Unmarshal(text, &key) == nil {
		switch key := key.(type) {
		case float64:
			return client.Number(key), nil
		case string:
			return client.Text(key), nil
		}
	}
	return client.SortKey{}, fmt.Errorf("must be a number or a string of Unicode characters, not %.64s", text)
}

// batchListing has a row for each key.
type batchListing struct {
	*listing
	failedCount int
}

func newBatchListing(column string) *batchListing {
	return &batchListing{listing: newListing("KEY", column)}
}

// addResult lists a key with its error if it has one, and otherwise with result and one more field.
func (b *batchListing) addResult(key string, result object, field string, value bool, cell string, err error) {
	result["key"], result[field] = key, value
	if err != nil {
		b.failedCount++
		result, cell = object{"key": key, "error": err.Error()}, "failed: "+err.Error()
	}
	b.add(result, key, cell)
}

func (b *batchListing) print(d *dataCall) error {
	if err := d.printTables(object{"results": b.objects, "units": d.client.Units()}, b.rows); err != nil || b.failedCount == 0 {
		return err
	}
	return fmt.Errorf("%d of %d keys failed", b.failedCount, len(b.objects))
}
