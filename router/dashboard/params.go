package dashboard

import (
	"strconv"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func (r request) getParam(name string) string { return r.URL.Query().Get(name) }

func (r request) parseUniverse() (int64, error) {
	universe, err := strconv.ParseInt(r.getParam("universe"), 10, 64)
	if err != nil {
		return 0, pb.Invalidf("universe must be a number, not %q", r.getParam("universe"))
	}
	return universe, nil
}

func (r request) parseSpace() (peerv1.Space, error) {
	universe, err := r.parseUniverse()
	if err != nil {
		return peerv1.Space{}, err
	}
	scope, ok := pb.Scope_value[r.getParam("scope")]
	if !ok {
		return peerv1.Space{}, pb.Invalidf("scope must be LIVE or TEST, not %q", r.getParam("scope"))
	}
	return peerv1.Space{Universe: universe, Scope: pb.Scope(scope)}, nil
}

func (r request) parseStructureKind() (peerv1.Space, pb.Kind, error) {
	space, err := r.parseSpace()
	if err != nil {
		return space, 0, err
	}
	kind, ok := pb.Kind_value[r.getParam("kind")]
	if !ok {
		return space, 0, pb.Invalidf("kind must be HASH_MAP, SORTED_MAP or QUEUE, not %q", r.getParam("kind"))
	}
	return space, pb.Kind(kind), nil
}

func (r request) parseStoreKind() (universe int64, kind pb.Kind, err error) {
	if universe, err = r.parseUniverse(); err != nil {
		return 0, 0, err
	}
	if kind = pb.Kind(pb.Kind_value[r.getParam("kind")]); kind != pb.Kind_DATA_STORE && kind != pb.Kind_ORDERED_DATA_STORE {
		return 0, 0, pb.Invalidf("kind must be DATA_STORE or ORDERED_DATA_STORE, not %q", r.getParam("kind"))
	}
	return universe, kind, nil
}

// getEntryPath splits the parameter "entry", which is "scope/key".
func (r request) getEntryPath() (scope, key string) {
	scope, key, _ = strings.Cut(r.getParam("entry"), "/")
	return scope, key
}
