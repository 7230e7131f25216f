package test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// caseDriver is what the cases need of an interface to a cluster. On a queue, create adds an item
// and ignores its key.
type caseDriver interface {
	createItem(ctx context.Context, kind pb.Kind, name string, item *pb.Item, ttl time.Duration) error
	// getItem returns nil if a map lacks the key.
	getItem(ctx context.Context, kind pb.Kind, name, key string) (*pb.Item, error)
	listPage(ctx context.Context, kind pb.Kind, name string, size int32, descending bool, token string) (*pb.Page, error)
	readQueue(ctx context.Context, name string, count int32, window time.Duration) (*pb.ReadResponse, error)
	removeBatch(ctx context.Context, name, readID string) error
}

// driverFactories opens each interface on a node, for universe 1.
var driverFactories = map[string]func(t *testing.T, c *clustertest.Cluster, node int) caseDriver{
	"REST": func(t *testing.T, c *clustertest.Cluster, node int) caseDriver {
		return restCaseDriver{newRESTAPI(t, c, node)}
	},
	"gRPC": func(_ *testing.T, c *clustertest.Cluster, node int) caseDriver {
		return grpcCaseDriver{pb.NewMemoryStoreClient(c.Conn(node))}
	},
}

// findItemLeader returns the node that leads an item in the LIVE scope.
func findItemLeader(t *testing.T, c *clustertest.Cluster, universe int64, kind pb.Kind, name, key string) int {
	placement, err := pb.NewMemoryStoreClient(c.Conn(0)).GetPlacement(t.Context(), &pb.GetPlacementRequest{})
	require.NoError(t, err)
	return c.LeaderOf(partition.Of(len(placement.PartitionGroups), universe, pb.Scope_LIVE, kind, name, key))
}

type grpcCaseDriver struct{ store pb.MemoryStoreClient }

func (g grpcCaseDriver) createItem(ctx context.Context, kind pb.Kind, name string, item *pb.Item, ttl time.Duration) (err error) {
	set := &pb.SetRequest{
		Universe: 1, Name: name, Key: item.Key, Value: item.Value, SortKey: item.SortKey,
		TtlMs: new(ttl.Milliseconds()), IfVersion: new(uint64(0)),
	}
	switch kind {
	case pb.Kind_HASH_MAP:
		_, err = g.store.HashMapSet(ctx, set)
	case pb.Kind_SORTED_MAP:
		_, err = g.store.SortedMapSet(ctx, set)
	case pb.Kind_QUEUE:
		_, err = g.store.QueueAdd(ctx, &pb.AddRequest{Universe: 1, Name: name, Value: item.Value, TtlMs: set.TtlMs})
	}
	return err
}

func (g grpcCaseDriver) getItem(ctx context.Context, kind pb.Kind, name, key string) (*pb.Item, error) {
	get := g.store.HashMapGet
	if kind == pb.Kind_SORTED_MAP {
		get = g.store.SortedMapGet
	}
	got, err := get(ctx, &pb.GetRequest{Universe: 1, Name: name, Key: key})
	return got.GetItem(), err
}

func (g grpcCaseDriver) listPage(ctx context.Context, kind pb.Kind, name string, size int32, descending bool, token string) (*pb.Page, error) {
	if kind == pb.Kind_HASH_MAP {
		return g.store.HashMapList(ctx, &pb.ListRequest{Universe: 1, Name: name, Count: size, PageToken: token})
	}
	return g.store.SortedMapRange(ctx, &pb.RangeRequest{Universe: 1, Name: name, Count: size, Descending: descending, PageToken: token})
}

func (g grpcCaseDriver) readQueue(ctx context.Context, name string, count int32, window time.Duration) (*pb.ReadResponse, error) {
	return g.store.QueueRead(ctx, &pb.ReadRequest{Universe: 1, Name: name, Count: count, InvisibilityMs: new(window.Milliseconds())})
}

func (g grpcCaseDriver) removeBatch(ctx context.Context, name, readID string) error {
	_, err := g.store.QueueRemove(ctx, &pb.DiscardRequest{Universe: 1, Name: name, ReadId: readID})
	return err
}

type restCaseDriver struct{ api restAPI }

var errCaseNotFound = errors.New("404")

func escapePathSegment(text string) string {
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
}

func formatItemsPath(kind pb.Kind, name string) string {
	collection := map[pb.Kind]string{pb.Kind_HASH_MAP: "hash-maps", pb.Kind_SORTED_MAP: "sorted-maps", pb.Kind_QUEUE: "queues"}[kind]
	return "/" + collection + "/" + escapePathSegment(name) + "/items"
}

func (r restCaseDriver) sendRequest(ctx context.Context, method, path, body string) (out restJSON, err error) {
	response, err := r.api.sendRequest(ctx, method, path, body)
	switch {
	case err != nil:
		return out, err
	case response.status == http.StatusNotFound:
		return out, errCaseNotFound
	case response.status != http.StatusOK:
		return out, fmt.Errorf("%d %s", response.status, response.text)
	case response.text == "":
		return out, nil
	}
	return out, json.Unmarshal([]byte(response.text), &out)
}

// convertItems converts the items of a response, and checks the path of each.
func (r restCaseDriver) convertItems(kind pb.Kind, name string, items ...restJSON) ([]*pb.Item, error) {
	var out []*pb.Item
	for _, item := range items {
		if expected := r.api.getStorePath() + formatItemsPath(kind, name) + "/" + escapePathSegment(item.ID); item.Path != expected {
			return nil, fmt.Errorf("path is %q, expected %q", item.Path, expected)
		}
		out = append(out, &pb.Item{Key: item.ID, Value: string(item.Value) + string(item.Data)})
	}
	return out, nil
}

func (r restCaseDriver) createItem(ctx context.Context, kind pb.Kind, name string, item *pb.Item, ttl time.Duration) error {
	field, query := `"value": `+item.Value, "?id="+escapePathSegment(item.Key)
	if kind == pb.Kind_QUEUE {
		field, query = `"data": `+item.Value, ""
	}
	switch key := item.SortKey.GetKey().(type) {
	case *pb.SortKey_Number:
		field += fmt.Sprintf(`, "numericSortKey": %v`, key.Number)
	case *pb.SortKey_Text:
		field += fmt.Sprintf(`, "stringSortKey": %q`, key.Text)
	}
	_, err := r.sendRequest(ctx, http.MethodPost, formatItemsPath(kind, name)+query, fmt.Sprintf(`{%s, "ttl": "%vs"}`, field, ttl.Seconds()))
	return err
}

func (r restCaseDriver) getItem(ctx context.Context, kind pb.Kind, name, key string) (*pb.Item, error) {
	got, err := r.sendRequest(ctx, http.MethodGet, formatItemsPath(kind, name)+"/"+escapePathSegment(key), "")
	if errors.Is(err, errCaseNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	items, err := r.convertItems(kind, name, got)
	if err != nil {
		return nil, err
	}
	return items[0], nil
}

func (r restCaseDriver) listPage(ctx context.Context, kind pb.Kind, name string, size int32, descending bool, token string) (*pb.Page, error) {
	query := fmt.Sprintf("?maxPageSize=%d&pageToken=%s", size, token)
	if descending {
		query += "&orderBy=id+desc"
	}
	got, err := r.sendRequest(ctx, http.MethodGet, formatItemsPath(kind, name)+query, "")
	if err != nil {
		return nil, err
	}
	items, err := r.convertItems(kind, name, got.Items...)
	return &pb.Page{Items: items, NextPageToken: got.NextPageToken}, err
}

func (r restCaseDriver) readQueue(ctx context.Context, name string, count int32, window time.Duration) (*pb.ReadResponse, error) {
	query := fmt.Sprintf(":read?count=%d&invisibilityWindow=%vs", count, window.Seconds())
	got, err := r.sendRequest(ctx, http.MethodGet, formatItemsPath(pb.Kind_QUEUE, name)+query, "")
	if err != nil && !errors.Is(err, errCaseNotFound) {
		return nil, err
	}
	items, err := r.convertItems(pb.Kind_QUEUE, name, got.Items...)
	return &pb.ReadResponse{Items: items, ReadId: got.ReadID}, err
}

func (r restCaseDriver) removeBatch(ctx context.Context, name, readID string) error {
	_, err := r.sendRequest(ctx, http.MethodPost, formatItemsPath(pb.Kind_QUEUE, name)+":discard", `{"readId": "`+readID+`"}`)
	return err
}
