package opencloud

import (
	"bytes"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

// dataRequest is a request to a data store. Its name is the store's, and its id is the key.
type dataRequest struct {
	request
	api dataAPI
	// storeScope is empty where the request names none, which a call takes for "global".
	storeScope string
	// clamps says that integers are clamped to maxSafeInteger. Otherwise they have 64 bits, and an overflow is an error.
	clamps bool

	// fetched reserves memory for a value that is read for the response.
	fetched reservation

	// v1Code is the v1 error code, if the error's status does not determine it.
	v1Code string
}

func (r *dataRequest) parseArguments(params pathParams, rawQuery string, in *Inputs) {
	r.storeScope = params.scope
	r.parseQuery(rawQuery, in, canonicalizeDataParam)
	r.clamps = !r.parseBoolParam("int64") && !r.api.v1
	if r.api == standardV1 {
		r.name, r.storeScope, r.id = r.query.Get("datastoreName"), r.query.Get("scope"), r.query.Get("entryKey")
	}
	if params.hasScope && params.scope == "" {
		r.recordError(pb.Errorf(pb.Status_KeyNameEmpty, pb.Cause_NO_CAUSE, "the scope must not be empty"))
	}
}

func (r *dataRequest) callEndpoint(route *Route) any {
	r.fetched.universe = r.universe
	return route.data.serve(r)
}

func (r *dataRequest) getQuota(service *api.Service, route *Route) (q quota) {
	q.limit, q.remaining, q.resetIn = service.GetDataQuota(r.universe, route.APIMethod.Budget, r.getLimitPolicy())
	return q
}

func (r *dataRequest) writeFailure() {
	if r.api == standardV1 {
		r.writeErrorV1()
	} else {
		writeError(r.writer, r.err)
	}
}

// authorizeRoute sets the universe, and reports whether the key may use route on this store. Roblox's sample
// script leaves the universe empty, which means the key's only universe.
func (r *dataRequest) authorizeRoute(universe string, route *Route) bool {
	if universe == "" {
		r.universe, r.err = r.session.GetOnlyUniverse()
	} else {
		r.parseUniverse(universe)
	}
	if r.err != nil {
		r.v1Code = "InvalidUniverseId"
		return false
	}
	if err := r.checkPermission(route.Permission); err != nil && (route.data.alternativePermission == "" || r.checkPermission(route.data.alternativePermission) != nil) {
		r.recordError(err)
	}
	if route.data.additionalPermission != "" {
		r.recordError(r.checkPermission(route.data.additionalPermission))
	}
	return r.err == nil
}

func (r *dataRequest) checkPermission(p pb.Permission) *pb.Error {
	if r.api.ordered {
		return r.session.Permit(r.universe, p)
	}
	return r.session.PermitStore(r.universe, r.name, p)
}

// trimBOM removes the byte order mark that some editors put at the start of a file.
func trimBOM(text []byte) []byte {
	return bytes.TrimPrefix(text, []byte("\uFEFF"))
}

func (r *dataRequest) getLimitPolicy() api.LimitPolicy {
	if r.api.v1 {
		return api.V1
	}
	return api.Budgeted
}

// executeCall runs a call. It returns nil, whose getters give zero values, if the request has failed.
func (r *dataRequest) executeCall(call *pb.DataCall) *pb.DataReply {
	if r.err != nil {
		return nil
	}
	if r.idempotencyKey != "" {
		r.setWriteID(method.UnwrapData(call))
	}
	reply, err := r.session.DoData(r.ctx, call, r.getLimitPolicy())
	if err == nil { // A value is written to the connection without a copy.
		err = r.session.ReserveResponse(r.ctx, int64(reply.SizeVT()))
	}
	switch {
	case err == nil:
		return reply
	case err.Status == pb.Status_KeyNotFound:
		err = newEntryNotFoundError()
	case err.Cause == pb.Cause_ALREADY_EXISTS && r.api != standardV1:
		err = pb.Errorf(pb.Status_InvalidRequest, pb.Cause_ALREADY_EXISTS, "Entry already exists.")
	}
	r.recordCallError(err)
	return nil
}

// Clients compare these messages, and the one in executeCall, with Roblox's.

func newEntryNotFoundError() *pb.Error {
	return pb.Errorf(pb.Status_KeyNotFound, pb.Cause_NO_CAUSE, "Entry not found.")
}

func newRevisionNotFoundError() *pb.Error {
	return pb.Errorf(pb.Status_KeyNotFound, pb.Cause_NO_CAUSE, "Entry not found at revision.")
}

func newInvalidVersionError() *pb.Error {
	return pb.Invalidf("Invalid version id.")
}

// fetchEntry reads an entry from the request's store and scope. If there is none, it fails the request with
// newMissingError().
func (r *dataRequest) fetchEntry(get *pb.GetEntryRequest, newMissingError func() *pb.Error) *pb.Entry {
	get.Universe, get.Store, get.Scope = r.universe, r.name, r.storeScope
	entry := r.executeCall(&pb.DataCall{Request: &pb.DataCall_Get{Get: get}}).GetEntry().GetEntry()
	if entry == nil || entry.Deleted {
		r.recordError(newMissingError())
	}
	r.recordError(r.fetched.growTo(r.ctx, len(entry.GetValue())))
	return entry
}

func (r *dataRequest) storeEntry(set *pb.SetEntryRequest) *pb.Entry {
	set.Universe, set.Store, set.Scope, set.Key = r.universe, r.name, r.storeScope, r.id
	return r.executeCall(&pb.DataCall{Request: &pb.DataCall_Set{Set: set}}).GetEntry().GetEntry()
}

func (r *dataRequest) applyIncrement(add *pb.IncrementEntryRequest) *pb.Entry {
	add.Universe, add.Store, add.Scope, add.Key, add.Clamp = r.universe, r.name, r.storeScope, r.id, r.clamps
	return r.executeCall(&pb.DataCall{Request: &pb.DataCall_Increment{Increment: add}}).GetEntry().GetEntry()
}

func (r *dataRequest) removeEntry(ifVersion string) {
	reply := r.executeCall(&pb.DataCall{Request: &pb.DataCall_Remove{Remove: &pb.RemoveEntryRequest{
		Universe: r.universe, Store: r.name, Scope: r.storeScope, Key: r.id, IfVersion: ifVersion, OmitValue: true,
	}}})
	if reply.GetEntry().GetEntry() == nil {
		r.recordError(newEntryNotFoundError())
	}
}

func (r *dataRequest) listKeys(list *pb.ListEntriesRequest) *pb.EntryPage {
	list.Universe, list.Store, list.Fill, list.MustExist = r.universe, r.name, true, true
	if !list.AllScopes {
		list.Scope = r.storeScope
	}
	return r.executeCall(&pb.DataCall{Request: &pb.DataCall_ListKeys{ListKeys: list}}).GetEntries()
}

func (r *dataRequest) listVersions(list *pb.ListVersionsRequest) *pb.EntryPage {
	list.Universe, list.Store, list.Scope, list.Key, list.MustExist = r.universe, r.name, r.storeScope, r.id, true
	return r.executeCall(&pb.DataCall{Request: &pb.DataCall_ListVersions{ListVersions: list}}).GetEntries()
}

func (r *dataRequest) listStores(list *pb.ListStoresRequest) *pb.StorePage {
	list.Universe = r.universe
	return r.executeCall(&pb.DataCall{Request: &pb.DataCall_ListStores{ListStores: list}}).GetStores()
}
