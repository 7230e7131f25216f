package membership

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestDialUsesCachedAddressUntilPeerRestarts(t *testing.T) {
	a, b := startPeer(t, "a", ""), startPeer(t, "b", "")
	host, port, err := net.SplitHostPort(b.Self().Peer)
	require.NoError(t, err)
	var outage error
	a.cfg.LookupHost = func(context.Context, string) ([]string, error) { return []string{host}, outage }
	dial := func(startedMs int64) error {
		conn, err := a.dialMember(t.Context(), &peerv1.Member{Name: "b", Peer: net.JoinHostPort("b.test", port), StartedMs: startedMs})
		if err != nil {
			return err
		}
		return conn.Close()
	}
	require.NoError(t, dial(1))
	outage = errors.New("DNS is down")
	require.NoError(t, dial(1))
	require.ErrorIs(t, dial(2), outage)
}
