package test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/node/concurrency"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestSubscriptionsFollowHubWhenItsPartitionMoves(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{LimitsOff: true})
	control, hubPartition := newControlClient(t, c, 0), partition.OfHub(64, clustertest.Universe, pb.Scope_LIVE)
	findHubGroup := func() (index int, isMoving bool) {
		status, err := control.GetClusterStatus(t.Context(), &pb.GetClusterStatusRequest{})
		require.NoError(t, err)
		memoryGroups := status.Groups[1:] // The coordinator is first.
		return slices.IndexFunc(memoryGroups, func(g *pb.ClusterStatus_Group) bool { return slices.Contains(g.Partitions, hubPartition) }), len(status.Moves) > 0
	}
	var streams []pb.Messaging_SubscribeClient
	for i := range c.Nodes {
		streams = append(streams, subscribeOverGRPC(t, pb.NewMessagingClient(c.Conn(i)), clustertest.Universe))
	}
	_, err := control.SetBalancer(t.Context(), &pb.SetBalancerRequest{Paused: true})
	require.NoError(t, err)
	source, _ := findHubGroup()
	target := (source + 1) % len(c.Nodes)
	testutil.WaitUntil(t, "the start of the move", func() error {
		_, err := control.MovePartition(t.Context(), &pb.MovePartitionRequest{Partition: hubPartition, Group: fmt.Sprint("memory-", target)})
		return err
	})
	testutil.WaitUntilTrue(t, "the end of the move", func() bool {
		group, isMoving := findHubGroup()
		return group == target && !isMoving
	})
	var publisher sync.WaitGroup
	t.Cleanup(publisher.Wait)
	publisher.Go(func() { // An election may lose any one message.
		for messaging := pb.NewMessagingClient(c.Conn(0)); concurrency.Sleep(t.Context(), testutil.PollInterval); {
			_, _ = messaging.Publish(t.Context(), &pb.PublishRequest{Universe: clustertest.Universe, Topic: "t", Message: "1"})
		}
	})
	for _, stream := range streams {
		// The subscriber is told of the gap, and then gets messages from the new hub.
		for wasMissed, hasMessage := false, false; !wasMissed || !hasMessage; {
			response, err := stream.Recv()
			require.NoError(t, err)
			wasMissed, hasMessage = wasMissed || response.Missed, len(response.Messages) > 0
		}
	}
}
