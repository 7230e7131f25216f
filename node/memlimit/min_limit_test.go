package memlimit_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/node/fair"
	"github.com/playshard/playshard/node/memlimit"
)

func TestMinLimitCoversFullPoolsAndACache(t *testing.T) {
	account := memlimit.NewAccount(memlimit.MinLimitBytes)
	totalBytes, _ := account.ReserveCache()
	for _, pool := range []*fair.Pool{account.Calls, account.Requests, account.Fetches, account.Responses, account.Messages} {
		totalBytes += fair.ComputeCapacity(pool.Limit())
	}
	require.Less(t, totalBytes, account.Limit())
}

func TestWatchHistoriesOfFiveReplicasTakeUnderAThirdOfTheCeiling(t *testing.T) {
	for _, limit := range []int64{memlimit.MinLimitBytes, 512 << 20, 16 << 30} {
		require.Less(t, int64(5*memlimit.NewAccount(limit).MaxWatchHistoryBytes()), memlimit.ComputeCeiling(limit)/3, limit)
	}
}
