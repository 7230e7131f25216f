package opencloud

import (
	"net/http"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	storesPath    = universePath + "/data-stores"
	orderedPath   = universePath + "/ordered-data-stores/{name}/scopes/{scope}/entries"
	v1StoresPath  = "/datastores/v1/universes/{universe}/standard-datastores"
	v1KeysPath    = v1StoresPath + "/datastore/entries"
	v1EntryPath   = v1KeysPath + "/entry"
	v1OrderedPath = "/ordered-data-stores/v1/universes/{universe}/orderedDataStores/{name}/scopes/{scope}/entries"
)

// dataAPI is one of the four APIs that Roblox has for data stores.
type dataAPI struct {
	ordered, v1 bool
}

var (
	standardV2 = dataAPI{}
	standardV1 = dataAPI{v1: true}
	orderedV2  = dataAPI{ordered: true}
	orderedV1  = dataAPI{ordered: true, v1: true}
)

// dataEndpoint is what a data-store route has beyond its method, pattern and permission.
type dataEndpoint struct {
	api   dataAPI
	serve func(*dataRequest) any
	// alternativePermission is accepted instead of the route's permission.
	alternativePermission pb.Permission
	// additionalPermission is required as well.
	additionalPermission pb.Permission
}

func (api dataAPI) newRoute(httpMethod, pattern string, apiMethod *method.Descriptor, serve func(*dataRequest) any, in Inputs) Route {
	return Route{
		Method: httpMethod, Pattern: pattern, APIMethod: apiMethod, Permission: apiMethod.Permission, Inputs: in,
		retryPolicy: selectRetryPolicy(apiMethod), data: &dataEndpoint{api: api, serve: serve},
	}
}

func (r Route) withAlternativePermission(p pb.Permission) Route {
	r.data.alternativePermission = p
	return r
}

func (r Route) withAdditionalPermission(p pb.Permission) Route {
	r.data.additionalPermission = p
	return r
}

// listDataRoutes orders each route with a verb before the route that would match that verb as part of a key.
func listDataRoutes() []Route {
	v2, v1 := standardV2.newRoute, standardV1.newRoute
	outputs := []string{"path", "id", "state", "createTime", "revisionCreateTime", "revisionId", "etag"}
	none, listing := withParams(), withParams("maxPageSize", "pageToken", "filter", "showDeleted")
	create := withParams("id").withFields("value", "users", "attributes").withIgnoredFields(outputs...)
	update := withParams("allowMissing", "etag").withFields("value", "users", "attributes", "etag").withIgnoredFields(outputs...)
	remove := withParams("etag").withFields("etag").withIgnoredFields(append(outputs, "value", "users", "attributes")...)
	increment := withParams("int64").withFields("amount", "users", "attributes")
	routes := []Route{
		v2(http.MethodGet, storesPath, method.DataListStores, listStores, listing),
		v2(http.MethodDelete, storesPath+"/{name}", method.DataDeleteStore, deleteStore, none),
		v2(http.MethodPost, storesPath+"/{name}:undelete", method.DataUndeleteStore, undeleteStore, none),
		v2(http.MethodPost, storesPath+":snapshot", method.DataSnapshot, takeSnapshot, none),

		v1(http.MethodGet, v1StoresPath, method.DataListStores, listStoresV1, withPagingV1(withParams("prefix"))),
		v1(http.MethodGet, v1KeysPath, method.DataListKeys, listKeysV1, withPagingV1(withParams("datastoreName", "scope", "allScopes", "prefix"))),
		v1(http.MethodGet, v1EntryPath, method.DataGet, getEntryV1, withKeyV1()),
		v1(http.MethodPost, v1EntryPath, method.DataSet, setEntryV1, withKeyV1("matchVersion", "exclusiveCreate").withBareValue()).withAlternativePermission(pb.PermitEntryCreate),
		v1(http.MethodDelete, v1EntryPath, method.DataRemove, deleteEntryV1, withKeyV1()),
		v1(http.MethodPost, v1EntryPath+"/increment", method.DataIncrement, incrementEntryV1, withKeyV1("incrementBy")).withAdditionalPermission(pb.PermitEntryCreate),
		v1(http.MethodGet, v1EntryPath+"/versions", method.DataListVersions, listVersionsV1, withPagingV1(withKeyV1("startTime", "endTime", "sortOrder"))),
		v1(http.MethodGet, v1EntryPath+"/versions/version", method.DataGet, getVersionV1, withKeyV1("versionId")).withPermission(pb.PermitVersionRead).withAlternativePermission(pb.PermitEntryRead),
	}
	for _, entries := range []string{storesPath + "/{name}/entries", storesPath + "/{name}/scopes/{scope}/entries"} {
		routes = append(routes,
			v2(http.MethodGet, entries, method.DataListKeys, listEntries, listing),
			v2(http.MethodPost, entries, method.DataSet, createEntry, create).withPermission(pb.PermitEntryCreate),
			v2(http.MethodGet, entries+"/{key}:listRevisions", method.DataListVersions, listRevisions, withParams("maxPageSize", "pageToken", "filter")),
			v2(http.MethodGet, entries+"/{key}", method.DataGet, getEntry, none).withAlternativePermission(pb.PermitVersionRead),
			v2(http.MethodPatch, entries+"/{key}", method.DataSet, updateEntry, update),
			v2(http.MethodDelete, entries+"/{key}", method.DataRemove, deleteEntry, remove),
			v2(http.MethodPost, entries+"/{key}:increment", method.DataIncrement, incrementEntry, increment).withAdditionalPermission(pb.PermitEntryCreate),
			v2(http.MethodPost, entries+"/{key}:removeRevision", method.DataRemoveVersion, removeRevision, none.withFields("revisionId")),
		)
	}
	routes = append(routes, orderedV2.newRoute(http.MethodPost, orderedPath+":batchGet", method.OrderedBatchGet, batchGetOrdered, withParams("int64").withFields("keys")))
	return append(append(routes, orderedV2.listOrderedRoutes(orderedPath)...), orderedV1.listOrderedRoutes(v1OrderedPath)...)
}

// withKeyV1 returns the inputs of a v1 route that has these parameters beside those that name a key.
func withKeyV1(params ...string) Inputs {
	return withParams(append([]string{"datastoreName", "entryKey", "scope"}, params...)...)
}

func withPagingV1(in Inputs) Inputs { return withParams(append(in.Params, "limit", "cursor")...) }

func (api dataAPI) listOrderedRoutes(entries string) []Route {
	withWidth := withParams // v1 always has 64 bits.
	if !api.v1 {
		withWidth = func(names ...string) Inputs { return withParams(append(names, "int64")...) }
	}
	withValue := func(in Inputs) Inputs { return in.withFields("value").withIgnoredFields("path", "id") }
	increment := withWidth().withFields("amount").withIgnoredParams("allowMissing") // openblox sends it.
	return []Route{
		api.newRoute(http.MethodGet, entries, method.OrderedList, listOrdered, withWidth("maxPageSize", "pageToken", "orderBy", "filter")),
		api.newRoute(http.MethodPost, entries, method.OrderedSet, createOrdered, withValue(withWidth("id"))),
		api.newRoute(http.MethodGet, entries+"/{key}", method.OrderedGet, getOrdered, withWidth()),
		api.newRoute(http.MethodPatch, entries+"/{key}", method.OrderedSet, updateOrdered, withValue(withWidth("allowMissing"))),
		api.newRoute(http.MethodDelete, entries+"/{key}", method.OrderedRemove, deleteOrdered, withParams().withIgnoredFields("path", "id", "value")),
		api.newRoute(http.MethodPost, entries+"/{key}:increment", method.OrderedIncrement, incrementOrdered, increment),
	}
}
