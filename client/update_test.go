package client_test

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
)

func incrementCounter(n int, _ bool) (int, error) { return n + 1, nil }

func mustGetValue[T any](t *testing.T, m *client.HashMap[T], key string) T {
	t.Helper()
	value, found, err := m.Get(t.Context(), key)
	require.NoError(t, err)
	require.True(t, found)
	return value
}

func testUpdate(t *testing.T, cluster *clustertest.Cluster) {
	ctx, meter := client.WithMeter(t.Context())
	m := client.NewHashMap[*int](dialCluster(t, cluster), t.Name())
	var seen []bool
	for _, step := range []struct {
		value   *int
		err     error
		written bool
	}{{new(1), client.ErrCancel, false}, {new(2), nil, true}, {nil, nil, false}} {
		value, written, err := m.Update(ctx, "k", func(_ *int, found bool) (*int, error) {
			seen = append(seen, found)
			return step.value, step.err
		})
		require.NoError(t, err)
		assert.Equal(t, step.written, written)
		assert.Equal(t, step.written, value != nil)
	}
	assert.Equal(t, []bool{false, false, true}, seen)
	assert.Equal(t, 2, *mustGetValue(t, m, "k"))
	assert.EqualValues(t, 6, meter.Units())
}

func testSortedUpdate(t *testing.T, cluster *clustertest.Cluster) {
	ctx, meter := client.WithMeter(t.Context())
	m := client.NewSortedMap[string](dialCluster(t, cluster), t.Name())
	must(m.Set(ctx, "k", "a", client.Number(5)))
	item, written, err := m.Update(ctx, "k", func(old client.Item[string], _ bool) (string, client.SortKey, error) {
		score, _ := old.SortKey.Number()
		return old.Value + "b", client.Number(score + 1), nil
	}, client.TTL(time.Minute))
	require.NoError(t, err)
	assert.True(t, written)
	assert.EqualValues(t, 2, meter.Units())
	assert.Equal(t, client.Item[string]{
		Key: "k", Value: "ab", SortKey: client.Number(6), Version: item.Version,
		ExpiresAt: time.UnixMilli(cluster.Now().Add(time.Minute).UnixMilli()),
	}, item)
	assert.Equal(t, []client.Item[string]{item}, must(m.Range(ctx, client.Range{Count: 1})))
}

func testCancelledUpdateIsCharted(t *testing.T, cluster *clustertest.Cluster) {
	m := client.NewSortedMap[int](dialCluster(t, cluster), t.Name())
	must(m.Set(t.Context(), "present", 1))
	for key, charted := range map[string]int{"absent": 1, "present": 0} {
		before := countAbsentKeyUpdates(t, cluster)
		_, _, err := m.Update(t.Context(), key, func(client.Item[int], bool) (int, client.SortKey, error) {
			return 0, client.SortKey{}, client.ErrCancel
		})
		require.NoError(t, err)
		assert.Equal(t, before+charted, countAbsentKeyUpdates(t, cluster), key)
	}
}

var absentUpdates = regexp.MustCompile(`playshard_calls_total\{.*"SortedMapUpdate".*"NoItemFound".*\} (\d+)`)

// countAbsentKeyUpdates adds up the sorted-map attempts that the nodes' metrics count as NoItemFound.
func countAbsentKeyUpdates(t *testing.T, cluster *clustertest.Cluster) (sum int) {
	for _, node := range cluster.Nodes {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+node.HTTP+"/metrics", nil))
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		metrics := must(io.ReadAll(response.Body))
		require.NoError(t, response.Body.Close())
		for _, match := range absentUpdates.FindAllStringSubmatch(string(metrics), -1) {
			sum += must(strconv.Atoi(match[1]))
		}
	}
	return sum
}

func testFailedTransform(t *testing.T, cluster *clustertest.Cluster) {
	m := client.NewHashMap[string](dialCluster(t, cluster), t.Name())
	must(m.Set(t.Context(), "k", "before"))
	update := func(transform func(string, bool) (string, error)) error {
		_, written, err := m.Update(t.Context(), "k", transform)
		assert.False(t, written)
		return err
	}
	errTransform := errors.New("not enough coins")
	err := update(func(string, bool) (string, error) { return "after", errTransform })
	assert.ErrorIs(t, err, client.ErrTransformCallbackFailed)
	assert.ErrorIs(t, err, errTransform)

	err = update(func(string, bool) (string, error) { panic("boom") })
	assert.ErrorIs(t, err, client.ErrTransformCallbackFailed)
	assert.ErrorContains(t, err, "boom")

	assert.ErrorIs(t, update(func(string, bool) (string, error) { return "\xff", nil }), client.ErrInvalidRequest)
	assert.Equal(t, "before", mustGetValue(t, m, "k"))
}

func testUpdateConflict(t *testing.T, cluster *clustertest.Cluster) {
	ctx, meter := client.WithMeter(t.Context())
	m := client.NewHashMap[int](dialCluster(t, cluster), t.Name())
	_, _, err := m.Update(ctx, "k", func(n int, _ bool) (int, error) {
		must(m.Set(t.Context(), "k", n+1))
		return -1, nil
	})
	assert.ErrorIs(t, err, client.ErrUpdateConflict)
	assert.Equal(t, 10, mustGetValue(t, m, "k"))
	assert.EqualValues(t, 20, meter.Units())
}

func testConcurrentUpdates(t *testing.T, cluster *clustertest.Cluster) {
	const servers, each = 8, 15
	var all sync.WaitGroup
	for range servers {
		m := client.NewHashMap[int](dialCluster(t, cluster), t.Name())
		all.Go(func() {
			for done := 0; done < each; {
				if _, _, err := m.Update(t.Context(), "k", incrementCounter); !errors.Is(err, client.ErrUpdateConflict) {
					assert.NoError(t, err)
					done++
				}
			}
		})
	}
	all.Wait()
	assert.Equal(t, servers*each, mustGetValue(t, client.NewHashMap[int](dialCluster(t, cluster), t.Name()), "k"))
}
