package limit

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHashMapBudgetCountIsBoundedPerSpace(t *testing.T) {
	l := newIsolatedLimiter(t, &fakeClock{})
	l.cfg.MaxHashMaps = 10
	charge := newWriteCharge(newHighLimits(), "k")
	for i := range l.cfg.MaxHashMaps {
		charge.Name = strconv.Itoa(i)
		require.Nil(t, tryAdmit(t, l, charge))
	}
	require.Nil(t, tryAdmit(t, l, charge), "a hash map that already has a budget is admitted")
	charge.Name = "new"
	require.True(t, tryAdmit(t, l, charge).Retryable())
	charge.Space.Universe++
	require.Nil(t, tryAdmit(t, l, charge))
}
