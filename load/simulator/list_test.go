package simulator

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestEnginePagesCostWhatRobloxWasMeasuredTo(t *testing.T) {
	// Each real partition pays 1 and its items, so one listing fits a limit that 8 units would pass.
	b := newBackend(&Config{Design: game.Design{Universe: 1}, Overrides: &pb.Limits{PartitionUnits: new(int64(5))}}, nil)
	defer b.close()
	for i := range 7 {
		require.Nil(t, b.executeWrite(method.HashMapSet.Wrap(&pb.SetRequest{Universe: 1, Name: "m", Key: fmt.Sprint(i), Value: "1"})))
	}
	b.setLimits(1, false)
	listAll := func() (pageUnits []uint32, itemCount int, err *pb.Error) {
		for token := ""; ; {
			reply := b.executeNow(method.HashMapList.Wrap(&pb.ListRequest{Universe: 1, Name: "m", Count: 100, PageToken: token, EnginePage: true})).reply
			pageUnits, itemCount = append(pageUnits, reply.Units()), itemCount+len(reply.GetPage().GetItems())
			if token = reply.GetPage().GetNextPageToken(); token == "" {
				return pageUnits, itemCount, reply.GetError()
			}
		}
	}
	for range 2 {
		pageUnits, itemCount, err := listAll()
		require.Nil(t, err)
		var total uint32
		for _, units := range pageUnits {
			total += units
		}
		assert.Equal(t, []int{22, 7, 512 + 7}, []int{len(pageUnits), itemCount, int(total)})
		assert.InDelta(t, 24, pageUnits[0], 2)
	}
	_, _, err := listAll()
	assert.Equal(t, pb.Status_TotalRequestsOverLimit, err.GetStatus(), "a third listing passes the quota of 1,120")
}
