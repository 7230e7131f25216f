package memory

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func testIdempotencyKeys(t *testing.T, n node) {
	const incrementCount = 500 // A copy of the item for each would take 15 MB.
	increment := func(universe int, idempotencyKey string) (int, string) {
		path := fmt.Sprintf("/cloud/v2/universes/%d/memory-store/sorted-maps/scores/items:increment?id=0", universe)
		return n.callREST(t, http.MethodPost, path, `{"amount": 1}`, "Idempotency-Key", idempotencyKey)
	}
	n.fillSortedMap(t, "scores", 1, largeValue)
	heapBefore := measureLiveHeap()
	_, firstBody := increment(1, "first")
	for i := range incrementCount {
		status, body := increment(1, strconv.Itoa(i))
		require.Equal(t, http.StatusOK, status, body)
	}
	// A snapshot in progress holds memory too.
	testutil.WaitUntilTrue(t, "the heap has grown by less than 5 MB", func() bool { return measureLiveHeap()-heapBefore < 5<<20 })

	status, body := http.StatusOK, ""
	for i := 0; status == http.StatusOK; i++ {
		require.Less(t, i*len(largeValue), limitBytes/16, "no increment was rejected")
		n.fillSortedMap(t, "scores", 1, fmt.Sprintf("[%d,%s]", i, largeValue))
		status, body = increment(1, fmt.Sprint("new value ", i))
	}
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Contains(t, body, pb.Cause_OVERLOADED.String())

	_, repeatedBody := increment(1, "first")
	require.Equal(t, firstBody, repeatedBody)
	n.fillSortedMap(t, "scores", 1, "1")
	_, err := pb.NewControlClient(n.Conn(0)).CreateUniverse(t.Context(), &pb.CreateUniverseRequest{Universe: 2})
	require.NoError(t, err)
	for i := range 10 {
		status, body = increment(2, strconv.Itoa(i))
		require.Equal(t, http.StatusOK, status, body)
	}
}
