// Package routing holds a node's routing state: the routing table with its universes and API keys, the groups
// that have a replica on this node, and the node that most likely leads each group. It does no I/O.
package routing

import (
	"slices"
	"sync"
	"sync/atomic"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// Routes is one node's routing state. It is safe for concurrent use.
type Routes struct {
	table  atomic.Pointer[Table]
	mu     sync.Mutex // Orders replacements of table.
	routes []route    // By group index.
}

type route struct {
	local atomic.Pointer[Group]
	// leaderHint is the node to try when no local replica knows the leader.
	leaderHint atomic.Pointer[string]
}

// New returns routes with no local groups.
func New(directory *peerv1.Directory) *Routes {
	table := newTable(directory)
	r := &Routes{routes: make([]route, 2*table.PartitionCount)}
	r.table.Store(table)
	return r
}

// MaxGroups is above every group index, also of the groups that the cluster has yet to get.
func (r *Routes) MaxGroups() int { return len(r.routes) }

// Table returns the current routing table.
func (r *Routes) Table() *Table { return r.table.Load() }

// Directory returns the current directory. The caller must not change it.
func (r *Routes) Directory() *peerv1.Directory { return r.Table().Directory }

// SetDirectory installs directory, unless its version is not above the current one.
func (r *Routes) SetDirectory(directory *peerv1.Directory) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.Table(); directory.GetVersion() > old.Directory.GetVersion() {
		r.table.Store(newTable(directory))
		close(old.Replaced)
	}
}

// SetGroup records this node's replica of a group, or with nil that it has none. That of a durable
// group must be a DurableGroup.
func (r *Routes) SetGroup(index int, group Group) { r.routes[index].local.Store(&group) }

// GetGroup returns this node's replica of a group, or nil.
func (r *Routes) GetGroup(index int) Group {
	if group := r.routes[index].local.Load(); group != nil {
		return *group
	}
	return nil
}

// IsLeader reports whether this node leads a group.
func (r *Routes) IsLeader(index int) bool {
	group := r.GetGroup(index)
	if group == nil {
		return false
	}
	_, leading := group.Leading()
	return leading
}

// IsPartitionLeader reports whether this node leads the group of a partition.
func (r *Routes) IsPartitionLeader(partition uint32) bool {
	return r.IsLeader(int(r.Table().GroupOf[partition]))
}

// FindLeader returns the node that most likely leads a group.
func (r *Routes) FindLeader(index int) string {
	if group := r.GetGroup(index); group != nil {
		if leader := group.Leader(); leader != "" {
			return leader
		}
	}
	if hint := r.routes[index].leaderHint.Load(); hint != nil {
		return *hint
	}
	return r.Table().getGroup(index).PreferredLeader
}

// RecordMiss notes that the node named failed did not serve as a group's leader. The next node to try
// is the one in its hint or, without a hint, the group's next replica.
func (r *Routes) RecordMiss(index int, failed, hint string) {
	if hint == "" || hint == failed {
		replicas := r.Table().getGroup(index).Replicas
		failedIndex := slices.IndexFunc(replicas, func(replica *peerv1.Layout_Replica) bool { return replica.Node == failed })
		hint = replicas[(failedIndex+1)%len(replicas)].Node
	}
	r.routes[index].leaderHint.Store(&hint)
}
