package api

import (
	"maps"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// PermitStore is Permit for a standard data store, to which a key may be limited. An empty name
// means no store in particular.
func (s *Session) PermitStore(id int64, store string, permission pb.Permission) *pb.Error {
	table := s.service.cfg.Routes.Table()
	key, err := s.getValidKey(table)
	if err != nil {
		return err
	}
	if store != "" && !key.CoversStore(store) {
		return newStoreAccessError(store)
	}
	_, err = s.authorizeUniverse(table, id, permission)
	return err
}

// CoversStore reports whether the caller's key is valid, and is not limited to other standard data stores.
func (s *Session) CoversStore(store string) bool {
	key, err := s.getValidKey(s.service.cfg.Routes.Table())
	return err == nil && key.CoversStore(store)
}

// GetOnlyUniverse returns the universe that the caller's key covers, if that is just one.
func (s *Session) GetOnlyUniverse() (int64, *pb.Error) {
	table := s.service.cfg.Routes.Table()
	key, err := s.getValidKey(table)
	if err != nil {
		return 0, err
	}
	ids := slices.Compact(slices.Sorted(slices.Values(key.Universes)))
	if key.Admin || key.AllUniverses {
		ids = slices.Collect(maps.Keys(table.Universes))
	}
	if len(ids) != 1 {
		return 0, pb.Invalidf("the universe must be named, because the API key covers %d universes", len(ids))
	}
	return ids[0], nil
}

// authorizeCall checks what the request alone determines. Whether a write would create an entry or a
// store is left to conditions on its Op.
func (d *dataCall) authorizeCall(policy LimitPolicy) (err *pb.Error) {
	if d.key, err = d.session.getValidKey(d.table); err != nil {
		return err
	}
	switch op := &d.op; {
	case op.Kind != pb.Kind_DATA_STORE || d.key.CoversEveryStore() || d.data.Action == peerv1.DataOp_LIST_STORES:
	case d.data.Action == peerv1.DataOp_SNAPSHOT:
		return newPermissionError("a snapshot is of every data store, and the API key covers only some")
	case !d.key.CoversStore(op.Name):
		return newStoreAccessError(op.Name)
	}
	switch {
	case policy == Browsing && d.method.Writes:
		err = pb.Invalidf("browsing cannot write")
	case policy == Browsing:
		_, err = d.session.authorizeUniverse(d.table, d.op.Universe, pb.PermitBrowse)
	case d.request.GetIncrement() != nil:
		_, err = d.session.authorizeUniverse(d.table, d.op.Universe, pb.PermitEntryCreate)
	}
	if err == nil {
		d.universe, err = d.session.authorizeUniverse(d.table, d.op.Universe, d.selectPermission())
	}
	return err
}

// selectPermission returns what the call needs. Where either of two permissions suffices, it is the one that the key holds.
func (d *dataCall) selectPermission() pb.Permission {
	get, set := d.request.GetGet(), d.request.GetSet()
	switch {
	case get != nil && (get.Version != "" || get.AtMs != nil) && d.key.HasPermission(pb.PermitVersionRead):
		return pb.PermitVersionRead
	case set.GetMustNotExist(), set != nil && mayCreate(set) && !d.key.HasPermission(pb.PermitEntryUpdate):
		return pb.PermitEntryCreate
	default:
		return d.method.Permission
	}
}

func mayCreate(r *pb.SetEntryRequest) bool { return !r.MustExist && r.IfVersion == "" }

// addPermissionConditions adds the conditions under which a standard set or increment stays within the key's permissions.
func (d *dataCall) addPermissionConditions() {
	data := &d.data
	if data.MustExist || data.Version != "" {
		return
	}
	data.MustExist = !d.key.HasPermission(pb.PermitEntryCreate)
	data.MustNotExist = data.MustNotExist || !d.key.HasPermission(pb.PermitEntryUpdate)
	data.StoreMustExist = !data.MustExist && !d.key.HasPermission(pb.PermitStoreCreate)
}

// convertDenial returns an error if a write has failed one of the conditions that addPermissionConditions added.
func (d *dataCall) convertDenial(code peerv1.Code) *pb.Error {
	switch r := d.request.GetSet(); {
	case code == peerv1.Code_NO_STORE:
		return newMissingPermissionError(pb.PermitStoreCreate, "create a data store")
	case code == peerv1.Code_NOT_FOUND && d.data.MustExist && !r.GetMustExist():
		return newMissingPermissionError(pb.PermitEntryCreate, "create an entry")
	case code == peerv1.Code_EXISTS && !r.GetMustNotExist():
		return newMissingPermissionError(pb.PermitEntryUpdate, "replace an entry")
	default:
		return nil
	}
}
