package membership

import (
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// OriginalClusterPeers receives each node that sends a handshake from another cluster, with the same secret, in
// which this node's name and address are a member's. If this node created its cluster on an empty directory, it
// has lost its directory in that other cluster.
func (r *MemberRegistry) OriginalClusterPeers() <-chan *peerv1.Member { return r.originalClusterPeers }

func (r *MemberRegistry) detectOriginalCluster(info *peerv1.HandshakeInfo) {
	self, peer := r.Self(), info.GetMember()
	if self.ClusterId == "" || peer.GetClusterId() == "" || peer.ClusterId == self.ClusterId {
		return
	}
	if info.Starts.GetPeers()[self.Name] != 0 && slices.Contains(info.PeerAddresses, self.Peer) {
		select {
		case r.originalClusterPeers <- peer:
		default:
		}
	}
}
