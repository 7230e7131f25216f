package test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// newFlatBudgets gives each experience budget some requests a minute, however many users there are.
func newFlatBudgets(requests int64) *pb.Limits {
	none := new(int64(0))
	return &pb.Limits{
		DataBaseRequests:     &requests,
		StandardReadsPerUser: none, StandardWritesPerUser: none, StandardListsPerUser: none, StandardRemovesPerUser: none,
		OrderedReadsPerUser: none, OrderedWritesPerUser: none, OrderedListsPerUser: none, OrderedRemovesPerUser: none,
	}
}

// Each group of routes has one request a minute between them, and no other route spends it.
func testRESTDataBudgets(t *testing.T, d restDataAPI) {
	limits := newFlatBudgets(1)
	limits.V1Requests, limits.SnapshotRequests = new(int64(1)), new(int64(1))
	d = createDataUniverse(t, d.c, limits)
	for _, budget := range []struct {
		reason string
		lines  []string
	}{
		{"StandardWrite", []string{"POST E?id=k", "PATCH E/k", "POST E/k:increment"}},
		{"StandardRead", []string{"GET E/k", "GET E/k@" + restNoVersion}},
		{"StandardList", []string{"GET E", "GET U/data-stores", "GET E/k:listRevisions"}},
		{"OrderedWrite", []string{"POST O?id=k", "PATCH O/k", "POST O/k:increment"}},
		{"OrderedRead", []string{"GET O/k"}},
		{"OrderedList", []string{"GET O"}},
		{"", []string{"POST U/data-stores:snapshot"}},
		{"", []string{"GET K", "GET S", "GET S/datastore/entries?datastoreName=s", "GET K/versions"}},
		{"", []string{"POST K", "POST K/increment", "DELETE K"}},
		{"", []string{"GET O1/k", "GET O1"}},
		{"", []string{"PATCH O1/k", "POST O1?id=n", "POST O1/k:increment", "DELETE O1/k"}},
		{"OrderedRemove", []string{"DELETE O/k"}},
		{"StandardRemove", []string{"DELETE E/k", "DELETE U/data-stores/s", "POST U/data-stores/s:undelete"}},
	} {
		require.Equal(t, "1, 1;w=60", d.mustCall(budget.lines[0], selectValidBody(budget.lines[0])).header.Get("x-ratelimit-limit"), budget.lines[0])
		for _, line := range budget.lines {
			rejected := d.requireError(restTooMany, line, selectValidBody(line))
			if budget.reason != "" {
				require.Equal(t, budget.reason+"ExperienceThrottled", rejected.decodeJSON().Details[0].Reason, line)
			}
			require.Equal(t, "0", rejected.header.Get("x-ratelimit-remaining"))
			require.Regexp(t, `^6[01]$`, rejected.header.Get("retry-after"))
		}
	}
	require.Equal(t, "TooManyRequests", d.requireError(restTooMany, "GET K", "").decodeDataJSON().ErrorDetails[0].DatastoreErrorCode)
	_, err := pb.NewDataStoreClient(d.c.Conn(1)).Get(t.Context(), &pb.GetEntryRequest{Universe: d.universe, Store: "s", Key: "k"})
	require.Equal(t, pb.Status_StandardReadExperienceThrottled, pb.ErrorFrom(err).Status, "gRPC shares the budget")
	d.c.Advance(61 * time.Second)
	d.mustCall("POST E?id=k", `{"value": 1}`)
}

func testRESTDataThroughputAndStorageLimits(t *testing.T, d restDataAPI) {
	for line, limit := range map[string]int{"GET E/k": 40_300, "POST E": 20_300, "GET O": 2300, "GET K": 300, "POST U/data-stores:snapshot": 60} {
		require.Equal(t, fmt.Sprintf("%d, %[1]d;w=60", limit), d.callRoute(line, "").header.Get("x-ratelimit-limit"), line)
	}

	value := `"` + strings.Repeat("v", 1022) + `"`
	kilobyte := new(int64(1024))
	for _, c := range []struct {
		limits       *pb.Limits
		line, reason string
	}{
		{&pb.Limits{DataKeyWriteBytes: kilobyte}, "PATCH E/k", "KeyThrottled"},
		{&pb.Limits{DataPartitionRequests: new(int64(2))}, "GET E/k", "DatastoreThrottled"},
		{&pb.Limits{V1WriteBytes: kilobyte}, "POST K", "StandardWriteExperienceThrottled"},
		{&pb.Limits{V1ReadBytes: kilobyte}, "GET K", "StandardReadExperienceThrottled"},
	} {
		limited := createDataUniverse(t, d.c, c.limits)
		limited.mustCall("POST K", value)
		limited.mustCall("GET K", "")
		rejected := limited.requireError(restTooMany, c.line, `{"value": 1}`)
		require.Equal(t, c.reason, rejected.decodeJSON().Details[0].Reason)
		require.NotEmpty(t, rejected.header.Get("retry-after"))
	}
	full := createDataUniverse(t, d.c, &pb.Limits{StorageQuotaBytes: new(int64(1))})
	require.Equal(t, "StorageOverLimit", full.requireError(restTooMany, "POST E?id=k", `{"value": `+value+`}`).decodeJSON().Details[0].Reason)
}
