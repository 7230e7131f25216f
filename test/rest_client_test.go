package test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/opencloud"
	"github.com/playshard/playshard/test/testutil"
)

// httpClient uses no proxy, follows no redirect, and keeps no idle connection.
var httpClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       testutil.Timeout,
}

// restAPI calls one node about one universe. Every response is checked against the OpenAPI file.
type restAPI struct {
	t         *testing.T
	addr, key string
	universe  int64
	header    http.Header
}

// newRESTAPI returns the API of a node, for universe 1 and with the admin key.
func newRESTAPI(t *testing.T, c *clustertest.Cluster, node int) restAPI {
	return restAPI{t: t, addr: c.Nodes[node].HTTP, key: c.APIKey, universe: 1}
}

// restUniverseCounts maps a cluster's APIKey to an *atomic.Int64. A universe's id decides its partitions, so it must
// not depend on the tests that run on other clusters.
var restUniverseCounts sync.Map

// createRESTUniverse creates a universe, and returns the first node's API for it.
func createRESTUniverse(t *testing.T, c *clustertest.Cluster, overrides *pb.Limits) restAPI {
	t.Helper()
	api := newRESTAPI(t, c, 0)
	universeCount, _ := restUniverseCounts.LoadOrStore(c.APIKey, new(atomic.Int64))
	api.universe = 100 + universeCount.(*atomic.Int64).Add(1)
	c.MustCreateUniverse(0, &pb.CreateUniverseRequest{Universe: api.universe, Users: 1000, Overrides: overrides})
	return api
}

// getStorePath is the "path" of the universe's memory store.
func (a restAPI) getStorePath() string {
	return fmt.Sprintf("cloud/v2/universes/%d/memory-store", a.universe)
}

// sendRequest sends a request. A path that is not a whole Open Cloud one follows the memory store's.
func (a restAPI) sendRequest(ctx context.Context, method, path, body string) (restResponse, error) {
	if !opencloud.Serves(path) {
		path = "/" + a.getStorePath() + path
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+a.addr+path, strings.NewReader(body))
	if err != nil {
		return restResponse{}, err
	}
	maps.Copy(request.Header, a.header)
	if a.key != "" {
		request.Header.Set("x-api-key", a.key)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return restResponse{}, err
	}
	defer response.Body.Close()
	var content io.Reader = response.Body
	if response.Header.Get("Content-Type") == "text/event-stream" { // It has no end.
		content = io.LimitReader(content, int64(len("id: ")))
	}
	text, err := io.ReadAll(content)
	return restResponse{t: a.t, request: request, status: response.StatusCode, header: response.Header, text: string(text)}, err
}

// callRoute sends a line such as "GET /queues/q/items:read".
func (a restAPI) callRoute(line, body string) restResponse {
	a.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	response, err := a.sendRequest(a.t.Context(), method, path, body)
	require.NoError(a.t, err)
	require.NoError(a.t, validateResponse(response), "%s: %.300s", line, response.text)
	return response
}

func (a restAPI) mustCall(line, body string) restResponse {
	a.t.Helper()
	response := a.callRoute(line, body)
	require.Equal(a.t, http.StatusOK, response.status, "%s: %.300s", line, response.text)
	return response
}

// requireError requires an outcome such as "404 NOT_FOUND".
func (a restAPI) requireError(outcome, line, body string) restResponse {
	a.t.Helper()
	response := a.callRoute(line, body)
	got := response.decodeJSON()
	require.Equal(a.t, outcome, fmt.Sprint(response.status, " ", got.Code), "%.200s %.200s: %.300s", line, body, response.text)
	require.Equal(a.t, got.Code, got.Error)
	return response
}

// flushScope erases a scope and waits until that is done.
func (a restAPI) flushScope(scope pb.Scope) {
	a.t.Helper()
	query := "?scope=" + scope.String()
	a.waitForOperation(a.mustCall("POST :flush"+query, "").decodeJSON().Path + query)
}

func (a restAPI) waitForOperation(path string) restResponse {
	a.t.Helper()
	var response restResponse
	testutil.WaitUntilTrue(a.t, "the operation is done", func() bool {
		response = a.mustCall("GET /"+path, "")
		require.NotNil(a.t, response.decodeJSON().Done, "a poll always says whether it is done")
		return *response.decodeJSON().Done
	})
	return response
}

// sendRawRequest sends bytes that an HTTP client would not.
func sendRawRequest(t *testing.T, addr, request string) (status int, body string) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(testutil.Timeout)))
	_, err = io.WriteString(conn, request)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

type restResponse struct {
	t       *testing.T
	request *http.Request
	status  int
	header  http.Header
	text    string
}

// restJSON has the fields of every response.
type restJSON struct {
	Path, ID, Etag, ExpireTime string
	Value, Data                json.RawMessage
	NumericSortKey             *float64
	StringSortKey              *string
	Items                      []restJSON
	NextPageToken, ReadID      string
	Token                      string
	Done                       *bool
	Code, Error, Message       string
	Details                    []restDetail
}

type restDetail struct {
	Reason, Cause string
	Limit         int64
}

func (a restResponse) decodeJSON() restJSON {
	a.t.Helper()
	var out restJSON
	if a.text != "" {
		require.NoError(a.t, json.Unmarshal([]byte(a.text), &out))
	}
	return out
}

func (a restResponse) requireJSON(format string, args ...any) {
	a.t.Helper()
	require.JSONEq(a.t, fmt.Sprintf(format, args...), a.text)
}

func (a restResponse) requireEmpty() {
	a.t.Helper()
	require.Empty(a.t, a.text)
	require.Empty(a.t, a.header.Values("Content-Type"))
}

// joinIDs returns the ids of the response's items, with spaces between them.
func (a restResponse) joinIDs() string {
	var ids []string
	for _, item := range a.decodeJSON().Items {
		ids = append(ids, item.ID)
	}
	return strings.Join(ids, " ")
}

// formatExpireTime is the expireTime of an item written now.
func formatExpireTime(c *clustertest.Cluster, ttl time.Duration) string {
	return c.Now().Add(ttl).UTC().Format("2006-01-02T15:04:05Z")
}
