package client

import (
	"context"
	"errors"
	"iter"
	"math"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Item is an entry of a hash map or a sorted map.
type Item[T any] struct {
	Key   string
	Value T
	// SortKey is none in a hash map.
	SortKey SortKey
	// Version changes on every write to the key.
	Version   uint64
	ExpiresAt time.Time
}

// Page is part of a listing.
type Page[T any] struct {
	Items []Item[T]
	// Next is the token of the next page, or empty on the last one. A short page need not be the last.
	Next string
}

func decodeItem[T any](item *pb.Item) (Item[T], error) {
	value, err := decodeItemValue[T](item)
	return Item[T]{
		Key: item.Key, Value: value, SortKey: convertSortKey(item.SortKey),
		Version: item.Version, ExpiresAt: time.UnixMilli(item.ExpiresAtMs),
	}, err
}

// readPage makes a call whose response is a page.
func readPage[T any](ctx context.Context, c *Client, call *pb.Call) (Page[T], error) {
	reply, err := c.Do(ctx, call)
	if err != nil {
		return Page[T]{}, err
	}
	defer recycleReply(reply)
	return decodePage[T](reply.GetPage().GetItems(), reply.GetPage().GetNextPageToken())
}

// decodePage leaves out the items that do not fit T, and returns their errors with the rest of the page.
func decodePage[T any](found []*pb.Item, next string) (Page[T], error) {
	page := Page[T]{Items: make([]Item[T], 0, len(found)), Next: next}
	var decodeErrors []error
	for _, stored := range found {
		if item, err := decodeItem[T](stored); err != nil {
			decodeErrors = append(decodeErrors, err)
		} else {
			page.Items = append(page.Items, item)
		}
	}
	return page, errors.Join(decodeErrors...)
}

// DefaultPageSize is how many items an iterator fetches at a time, unless the universe allows fewer.
// Every item fetched costs a unit.
const DefaultPageSize = 100

// iterateItems yields up to limit items, from the pages that fetch requests. It continues after a
// DecodeError, and stops after any other.
func iterateItems[T any](ctx context.Context, c *Client, limit int, fetch func(count int, token string) *pb.Call) iter.Seq2[Item[T], error] {
	return func(yield func(Item[T], error) bool) {
		for remaining, pageSize, token := limit, DefaultPageSize, ""; ; {
			count := min(remaining, pageSize)
			reply, err := c.Do(ctx, fetch(count, token))
			if e, ok := errors.AsType[*Error](err); ok && e.Status == pb.Status_InvalidRequest && 0 < e.Limit && e.Limit < int64(count) {
				pageSize = int(e.Limit) // If it was some other argument's limit, the next rejection is returned.
				continue
			}
			if err != nil {
				yield(Item[T]{}, err)
				return
			}
			page := reply.GetPage()
			for _, item := range page.GetItems() {
				if !yield(decodeItem[T](item)) {
					return
				}
			}
			remaining, token = remaining-len(page.GetItems()), page.GetNextPageToken()
			if remaining <= 0 || token == "" {
				return
			}
		}
	}
}

// clampToInt32 keeps a count that is out of range out of range, for the cluster to reject.
func clampToInt32(count int) int32 {
	return int32(max(math.MinInt32, min(count, math.MaxInt32)))
}
