package dashboard

import (
	"maps"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Universe is an entry of the dashboard's menu.
type Universe struct {
	ID    int64  `json:"id,string"`
	Label string `json:"label"`
	// Deleted universes, such as those of finished load tests, keep their charts.
	Deleted bool  `json:"deleted"`
	LastMs  int64 `json:"lastMs"`
}

// Node is where another node serves the dashboard.
type Node struct {
	Name string `json:"name"`
	HTTP string `json:"http"`
}

// Universes lists the universes that a key has access to, and the rest of what every page needs.
type Universes struct {
	Admin       bool        `json:"admin"`
	Permissions []string    `json:"permissions"`
	Universes   []*Universe `json:"universes"`
	OtherNodes  []Node      `json:"otherNodes"`
	NowMs       int64       `json:"nowMs"`
}

func (s server) listUniverses(r request) (any, error) {
	known := map[int64]*Universe{}
	for _, u := range s.API.Directory().Universes {
		known[u.Id] = &Universe{ID: u.Id, Label: u.Label}
	}
	measured, _ := s.Usage.ListMeasured(r.Context())
	for _, m := range measured {
		id := m.Universe.Id
		if known[id] == nil {
			known[id] = &Universe{ID: id, Label: m.Universe.Label, Deleted: true}
		}
		known[id].LastMs = max(known[id].LastMs, m.LastMs)
	}
	response := Universes{
		Admin: r.session.PermitAdmin() == nil, Permissions: append([]string{}, r.session.ListPermissions()...),
		Universes: []*Universe{}, NowMs: s.Now().UnixMilli(),
	}
	for _, id := range slices.Sorted(maps.Keys(known)) {
		if response.Admin || r.session.CanAccess(id) {
			response.Universes = append(response.Universes, known[id])
		}
	}
	for _, member := range s.ListOtherNodes() {
		response.OtherNodes = append(response.OtherNodes, Node{member.Name, member.Http})
	}
	return response, nil
}

// findUniverse returns nil for a universe that does not exist.
func (s server) findUniverse(id int64) *pb.Universe { return s.API.Directory().FindUniverse(id) }

func (server) getClusterStatus(r request) (any, error) {
	return r.session.Control().GetClusterStatus(r.Context(), &pb.GetClusterStatusRequest{})
}

// permitUsage lets an admin key see the charts of deleted universes too.
func (r request) permitUsage(universe int64) *pb.Error {
	if r.session.PermitAdmin() == nil {
		return nil
	}
	return r.session.Permit(universe, pb.PermitUniverseRead)
}

// authorizeSpace returns the space that a request for usage names, if the caller may see it.
func (r request) authorizeSpace() (peerv1.Space, error) {
	space, err := r.parseSpace()
	if err != nil {
		return space, err
	}
	if denied := r.permitUsage(space.Universe); denied != nil {
		return space, denied
	}
	return space, nil
}

func (s server) listAlerts(r request) (any, error) {
	space, err := r.authorizeSpace()
	if err != nil {
		return nil, err
	}
	alerts, failure := s.Usage.ListAlerts(r.Context(), space, s.findUniverse(space.Universe))
	if failure != nil {
		return nil, failure
	}
	return map[string]any{"alerts": alerts}, nil
}
