package messaging

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/routing"
)

// resumedGroup is a replica whose process was paused: it believes that it leads, whatever code its reads get.
type resumedGroup struct {
	routing.Group
	code peerv1.Code
}

func (resumedGroup) Leading() (term uint64, ok bool) { return 1, true }

func (resumedGroup) Leader() string { return "n1" }

func (g resumedGroup) Submit(_ *peerv1.Op, done func(*peerv1.Result)) {
	done(&peerv1.Result{Code: g.code})
}

func TestHubThatOnlyBelievesItLeadsAcceptsNoMessage(t *testing.T) {
	f := newFixture(t, &pb.Universe{})
	subscription := f.mustSubscribe(1, pb.Scope_LIVE, "t")
	f.cfg.Routes = routing.New(&peerv1.Directory{
		Layout: &peerv1.Layout{MemoryGroups: []*peerv1.Layout_Group{{}}, PartitionGroups: []uint32{0}}, Universes: []*pb.Universe{{Id: 1}},
	})
	for code, isAccepted := range map[peerv1.Code]bool{peerv1.Code_NOT_LEADER: false, peerv1.Code_OK: true} {
		f.cfg.Routes.SetGroup(0, resumedGroup{code: code})
		response, err := hubServer{service: f.Service}.Publish(t.Context(), &pb.PublishRequest{Universe: 1, Topic: "t", Message: "1"})
		require.NoError(t, err)
		require.Equal(t, isAccepted, response.Redirect == nil, code)
		require.Equal(t, isAccepted, len(drainMessages(t, subscription)) == 1, code)
	}
}
