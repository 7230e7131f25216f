package client

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newRandomItem(random *rand.Rand) *pb.Item {
	item := &pb.Item{Key: fmt.Sprint(random.Int()), Value: strings.Repeat("7", random.IntN(2)*random.IntN(6000)), Version: random.Uint64N(2)}
	item.SortKey = []SortKey{{}, Number(0), Number(random.Float64()), Text(""), Text(item.Key)}[random.IntN(5)].toProto()
	return item
}

func newRandomReply(random *rand.Rand) *pb.Reply {
	reply := &pb.Reply{Id: random.Uint64N(3), Leader: strings.Repeat("n", random.IntN(2))}
	item, units := []*pb.Item{nil, newRandomItem(random)}[random.IntN(2)], random.Uint32N(2)
	switch random.IntN(3) {
	case 0:
		reply.Response = &pb.Reply_Get{Get: &pb.GetResponse{Units: units, Item: item}}
	case 1:
		reply.Response = &pb.Reply_Set{Set: &pb.SetResponse{Units: units, Item: item, Overwrote: random.IntN(2) == 0}}
	default:
		page := &pb.Page{Units: units, NextPageToken: strings.Repeat("t", random.IntN(2))}
		for range random.IntN(10) {
			page.Items = append(page.Items, newRandomItem(random))
		}
		reply.Response = &pb.Reply_Page{Page: page}
	}
	return reply
}

func TestRecycledReplyRetainsNoFields(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		expected := newRandomReply(random)
		encoded, err := expected.MarshalVT()
		require.NoError(t, err)
		actual, err := decodeReply(encoded)
		require.NoError(t, err)
		clear(encoded)
		require.Equal(t, expected.String(), actual.String())
		recycleReply(actual)
	}
}
