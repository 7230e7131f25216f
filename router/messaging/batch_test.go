package messaging

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

func TestBatchKeepsOrderAndReachesOnlyEarlierSubscribers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, &pb.Universe{LimitsOff: true})
		subscribers := f.addSubscribers("t", minBatchedSubscriptions)
		f.cfg.Peers = &wire.Pool{} // A standalone service does not batch.
		first, space := subscribers[0], subscribers[0].space
		deliver := func(data string) {
			space.deliverEnvelope(&peerv1.Envelope{Topic: "t", Message: &pb.Message{Data: data}})
		}

		deliver("1")
		deliver("2")
		require.Empty(t, drainMessages(t, first))
		time.Sleep(maxBatchDelay)
		require.Equal(t, []string{"1", "2"}, drainMessages(t, first))

		deliver("3")
		late := f.addSubscribers("t", 1)[0]
		deliver("4")
		for _, subscription := range subscribers[1:] { // The topic falls below minBatchedSubscriptions with a batch pending.
			subscription.Close()
		}
		deliver("5")
		time.Sleep(maxBatchDelay)
		require.Equal(t, []string{"3", "4", "5"}, drainMessages(t, first))
		require.Equal(t, []string{"4", "5"}, drainMessages(t, late))

		f.addSubscribers("t", minBatchedSubscriptions)
		for i := range maxBatchBytes / 1000 {
			deliver(fmt.Sprint(i, strings.Repeat(" ", 1000)))
		}
		require.NotEmpty(t, drainMessages(t, first), "a full batch does not wait")
	})
}
