package local

import (
	"slices"
	"strings"

	"github.com/playshard/playshard/cluster/datadir"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// directoryScan is the cluster state that the nodes' data directories hold.
type directoryScan struct {
	// directory is the latest that any node has saved, or nil.
	directory *peerv1.Directory
	// incarnations has the nodes whose directories belong to a cluster, by name.
	incarnations map[string]string
}

func (w *workspace) scanDirectories() directoryScan {
	s := directoryScan{incarnations: map[string]string{}}
	for i := range w.Nodes {
		identity, err := datadir.ReadIdentity(getNodeDir(w.dir, i))
		if err != nil || identity.ClusterID == "" {
			continue
		}
		s.incarnations[identity.Name] = identity.Incarnation
		if directory, err := datadir.ReadDirectory(getNodeDir(w.dir, i)); err == nil && directory.Version > s.directory.GetVersion() {
			s.directory = directory
		}
	}
	return s
}

// isRemoved reports whether an operator has taken a node out of the cluster.
func (s directoryScan) isRemoved(name string) bool {
	hasName := func(node *peerv1.Layout_Node) bool { return node.Name == name }
	layout := s.directory.GetLayout()
	return slices.ContainsFunc(layout.GetRemoved(), hasName) && !slices.ContainsFunc(layout.GetMembers(), hasName)
}

// hasLostQuorum reports whether some group has lost the directories of half its voters or more.
func (s directoryScan) hasLostQuorum() bool {
	layout := s.directory.GetLayout()
	return slices.ContainsFunc(layout.Groups(), func(group *peerv1.Layout_Group) bool {
		voters, intactCount := 0, 0
		for _, replica := range group.GetReplicas() {
			if replica.Role == peerv1.Layout_VOTER {
				voters++
				if nodeIncarnation, _, _ := strings.Cut(replica.Incarnation, "."); nodeIncarnation == s.incarnations[replica.Node] {
					intactCount++
				}
			}
		}
		return voters > 0 && 2*intactCount <= voters
	})
}
