package healing

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const (
	// counterCount is enough to reach most partitions.
	counterCount = 200
	batchLength  = 100
	loaderCount  = 16
	itemBytes    = 100
)

// dataSet is what a cluster holds before it changes its size.
type dataSet struct{ itemCount, entryCount, entryBytes int }

func formatItem(index, byteCount int) string { return fmt.Sprintf("%0*d", byteCount, index) }

// writeData stores itemCount hash-map items, and entryCount data-store entries that compress little.
func (c *scalingCluster) writeData(data dataSet) {
	var writers errgroup.Group
	writers.SetLimit(loaderCount)
	for first := 0; first < data.itemCount; first += batchLength {
		writers.Go(func() error { return c.writeBatch(first, itemBytes) })
	}
	store := client.NewDataStore[string](c.client, "entries")
	for index := range data.entryCount {
		writers.Go(func() error {
			random := make([]byte, data.entryBytes*3/4)
			rand.Read(random)
			_, err := store.Set(c.Context(), strconv.Itoa(index), strconv.Itoa(index)+" "+base64.StdEncoding.EncodeToString(random))
			return err
		})
	}
	require.NoError(c, writers.Wait())
}

func (c *scalingCluster) writeBatch(firstIndex, valueBytes int) error {
	writes := make([]client.Write[string], batchLength)
	for i := range writes {
		writes[i] = client.Write[string]{Key: strconv.Itoa(firstIndex + i), Value: formatItem(firstIndex+i, valueBytes)}
	}
	results, err := client.NewHashMap[string](c.client, "items").SetBatch(c.Context(), writes...)
	for _, result := range results {
		err = cmp.Or(err, result.Err)
	}
	return err
}

// requireData reads back all that writeData stored.
func (c *scalingCluster) requireData(data dataSet) {
	itemCount := 0
	for item, err := range client.NewHashMap[string](c.client, "items").All(c.Context()) {
		require.NoError(c, err)
		index, _ := strconv.Atoi(item.Key)
		require.Equal(c, formatItem(index, itemBytes), item.Value)
		itemCount++
	}
	require.Equal(c, data.itemCount, itemCount)
	store := client.NewDataStore[string](c.client, "entries")
	for index := range data.entryCount {
		value, _, err := store.Get(c.Context(), strconv.Itoa(index), client.SkipCache)
		require.NoError(c, err)
		require.True(c, strings.HasPrefix(value, strconv.Itoa(index)+" "), "entry %d", index)
	}
}

// incrementFunc adds 1 to the counter named key, and returns the sum.
type incrementFunc func(ctx context.Context, key string) (int64, error)

// startLoad increments counters with the Go client and over REST, in memory and in a data store, and watches the Go
// client's. Every sum must be exact, so a lost or repeated write fails the test. stop returns each caller's longest call.
func (c *scalingCluster) startLoad(interval time.Duration) (stop func() map[string]time.Duration) {
	counters, store := client.NewHashMap[int64](c.client, "counters"), client.NewDataStore[int64](c.client, "counters")
	watch, err := counters.Watch(c.Context())
	require.NoError(c, err)
	httpClient := &http.Client{Transport: &http.Transport{}}
	callers := map[string]incrementFunc{
		"go-memory": func(ctx context.Context, key string) (int64, error) { return counters.Increment(ctx, key, 1) },
		"go-durable": func(ctx context.Context, key string) (int64, error) {
			entry, err := store.Increment(ctx, key, 1)
			return entry.Value, err
		},
		"rest-memory":  c.newRESTCaller(httpClient, "memory-store/hash-maps/rest/items:increment?id=%s"),
		"rest-durable": c.newRESTCaller(httpClient, "data-stores/rest/entries/%s:increment"),
	}
	ctx, cancel := context.WithCancel(c.Context())
	var wg, watcher sync.WaitGroup
	var mu sync.Mutex
	longestCalls, callCounts, changeCount := map[string]time.Duration{}, map[string]int{}, 0
	for name, increment := range callers {
		wg.Go(func() {
			callCount, longestCall := c.runCaller(ctx, interval, name, increment)
			mu.Lock()
			defer mu.Unlock()
			callCounts[name], longestCalls[name] = callCount, longestCall
		})
	}
	watcher.Go(func() {
		lastSums := map[string]int64{}
		for change, err := range watch.Changes() {
			if err != nil || !assert.Equal(c, lastSums[change.Key]+1, change.Value, "the watcher got %v", change) {
				return
			}
			lastSums[change.Key]++
			mu.Lock()
			changeCount++
			mu.Unlock()
		}
	})
	c.Cleanup(func() { wg.Wait(); watch.Close(); watcher.Wait(); httpClient.CloseIdleConnections() })
	return func() map[string]time.Duration {
		cancel()
		wg.Wait()
		require.False(c, c.Failed())
		testutil.WaitUntilTrue(c, "the watcher has every change", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return changeCount == callCounts["go-memory"] || c.Failed()
		})
		return longestCalls
	}
}

func (c *scalingCluster) runCaller(ctx context.Context, interval time.Duration, name string, increment incrementFunc) (callCount int, longestCall time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		startedAt := time.Now()
		sum, err := increment(context.WithoutCancel(ctx), strconv.Itoa(callCount%counterCount))
		longestCall = max(longestCall, time.Since(startedAt))
		if !assert.NoError(c, err, name) || !assert.EqualValues(c, callCount/counterCount+1, sum, name) {
			break
		}
		callCount++
	}
	return callCount, longestCall
}

// newRESTCaller returns a caller that never retries. pathFormat has a %s for the key.
func (c *scalingCluster) newRESTCaller(httpClient *http.Client, pathFormat string) incrementFunc {
	urlFormat := "http://" + c.nodes[1].HTTP + "/cloud/v2/universes/1/" + pathFormat
	return func(ctx context.Context, key string) (int64, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf(urlFormat, key), strings.NewReader(`{"amount": 1}`))
		if err != nil {
			return 0, err
		}
		request.Header.Set(pb.KeyHeader, c.apiKey)
		response, err := httpClient.Do(request)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		var item struct{ Value int64 }
		if err != nil || response.StatusCode != http.StatusOK || json.Unmarshal(body, &item) != nil {
			return 0, errors.Join(err, fmt.Errorf("status %d: %s", response.StatusCode, body))
		}
		return item.Value, nil
	}
}
