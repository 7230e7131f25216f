package opencloud

import (
	"net/http"
	"slices"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Route is one REST endpoint.
type Route struct {
	// Method is the HTTP method.
	Method string
	// Pattern is the path as the OpenAPI file spells it.
	Pattern string
	// APIMethod is the method that the route serves. It is nil for the Control and Messaging services.
	APIMethod *method.Descriptor
	// Permission is checked before the body is read, so that a 403 takes precedence over any 400. The
	// session checks the call itself again.
	Permission pb.Permission
	Inputs     Inputs

	retryPolicy retryPolicy
	// isMessaging says that the route spends no request quota.
	isMessaging bool

	// Exactly one of serve and data is set. serve returns the response, unless it fails the request.
	serve func(*request) any
	data  *dataEndpoint
}

// newRoute returns a route that serves a memory-store method, and needs that method's permission.
func newRoute(httpMethod, pattern string, apiMethod *method.Descriptor, serve func(*request) any, in Inputs) Route {
	return Route{
		Method: httpMethod, Pattern: pattern, APIMethod: apiMethod, Permission: apiMethod.Permission, Inputs: in,
		retryPolicy: selectRetryPolicy(apiMethod), serve: serve,
	}
}

// newWatchRoute returns the route that watches the kind of structure which readMethod reads, with its permission.
func newWatchRoute(pattern string, readMethod *method.Descriptor, in Inputs) Route {
	return newRoute(http.MethodGet, pattern, method.Watch, newWatchEndpoint(readMethod.Kind), in).withPermission(readMethod.Permission)
}

// newControlRoute returns a route that serves a method of the Control or Messaging service, which has no descriptor.
// Unless it is a GET, it rejects an Idempotency-Key until withRetryPolicy gives it a policy.
func newControlRoute(httpMethod, pattern string, permission pb.Permission, serve func(*request) any, in Inputs) Route {
	route := Route{Method: httpMethod, Pattern: pattern, Permission: permission, Inputs: in, serve: serve}
	if httpMethod == http.MethodGet {
		route.retryPolicy = ignoreKey
	}
	return route
}

// withPermission replaces the permission of APIMethod, for a route whose fixed arguments need another.
func (r Route) withPermission(permission pb.Permission) Route {
	r.Permission = permission
	return r
}

const (
	universePath    = "/cloud/v2/universes/{universe}"
	memoryStorePath = universePath + "/memory-store"
	queuePath       = memoryStorePath + "/queues/{name}/items"
	sortedMapPath   = memoryStorePath + "/sorted-maps/{name}/items"
	hashMapPath     = memoryStorePath + "/hash-maps/{name}/items"
)

// Routes lists every endpoint that Handler serves, except DevRoutes.
func Routes() []Route {
	return slices.Concat(listMemoryRoutes(), listPlayshardRoutes(), listDataRoutes(), listMessagingRoutes())
}

// withScope returns the inputs of a memory-store route that has these parameters beside scope.
func withScope(params ...string) Inputs { return withParams(append(params, "scope")...) }

func listMemoryRoutes() []Route {
	create := withScope("id").withFields("id").withIgnoredFields("path", "etag", "expireTime")
	update := withScope("allowMissing", "etag").withFields("etag").withIgnoredFields("path", "id", "expireTime")
	remove := withScope("etag").withFields("etag").withIgnoredFields("path", "id", "value", "expireTime", "numericSortKey", "stringSortKey")
	add := withScope().withFields("data", "priority", "ttl").withIgnoredFields("path", "id", "expireTime")
	read := withScope("count", "allOrNothing", "invisibilityWindow", "invisibilityTimeoutSeconds", "waitTimeout")
	watch := withScope("id", "cursor")
	return []Route{
		newRoute(http.MethodGet, hashMapPath+"/{id}", method.HashMapGet, hashMap.getItem, withScope()),
		newRoute(http.MethodPatch, hashMapPath+"/{id}", method.HashMapSet, hashMap.updateItem, hashMap.withItemFields(update)),
		newRoute(http.MethodDelete, hashMapPath+"/{id}", method.HashMapRemove, hashMap.deleteItem, remove),
		newRoute(http.MethodPost, hashMapPath, method.HashMapSet, hashMap.createItem, hashMap.withItemFields(create)),
		newRoute(http.MethodGet, hashMapPath, method.HashMapList, listHashMap, withScope("maxPageSize", "pageToken")),
		newRoute(http.MethodPost, hashMapPath+":batchGet", method.HashMapBatchGet, batchGet, withScope().withFields("keys")),

		newRoute(http.MethodGet, sortedMapPath+"/{id}", method.SortedMapGet, sortedMap.getItem, withScope()),
		newRoute(http.MethodPatch, sortedMapPath+"/{id}", method.SortedMapSet, sortedMap.updateItem, sortedMap.withItemFields(update)),
		newRoute(http.MethodDelete, sortedMapPath+"/{id}", method.SortedMapRemove, sortedMap.deleteItem, remove),
		newRoute(http.MethodPost, sortedMapPath, method.SortedMapSet, sortedMap.createItem, sortedMap.withItemFields(create)),
		newRoute(http.MethodGet, sortedMapPath, method.SortedMapRange, listSortedMap, withScope("maxPageSize", "pageToken", "orderBy", "filter")),

		newRoute(http.MethodPost, queuePath, method.QueueAdd, addToQueue, add),
		newRoute(http.MethodPost, queuePath+":add", method.QueueAdd, addToQueue, add),
		newRoute(http.MethodGet, queuePath+":read", method.QueueRead, readQueue, read),
		newRoute(http.MethodPost, queuePath+":discard", method.QueueRemove, discardRead, withScope("readId").withFields("readId")),

		newWatchRoute(hashMapPath+":watch", method.HashMapGet, watch),
		newWatchRoute(sortedMapPath+":watch", method.SortedMapGet, watch),
		newWatchRoute(queuePath+":watch", method.QueueRead, withScope("cursor")),

		newControlRoute(http.MethodPost, memoryStorePath+":flush", pb.PermitFlush, flushMemoryStore, withScope()).withRetryPolicy(recordOrRepeat),
		newControlRoute(http.MethodGet, memoryStorePath+"/operations/{id}", pb.PermitFlush, getOperation, withScope()),
		newControlRoute(http.MethodPut, universePath+"/game-servers/{id}", pb.PermitReportPlayers, reportPlayers,
			withScope().withFields("players", "run", "firstTimePlayers", "countedFirstTimePlayers")).withRetryPolicy(recordOrRepeat),
	}
}

// listPlayshardRoutes returns the memory-store routes for increments, batches, locks, ranks, sizes and queue edits,
// which Roblox does not have.
func listPlayshardRoutes() []Route {
	increment := withScope("id", "keepDeadline").withFields("id", "amount", "ttl", "initialValue")
	multiGet, multiSet := withScope().withFields("keys"), withScope().withFields("items")
	heldLock := withScope("id", "token").withFields("id", "token", "ttl").withIgnoredFields("path", "owner", "expireTime")
	return []Route{
		newRoute(http.MethodPost, hashMapPath+":increment", method.HashMapIncrement, hashMap.incrementItem, increment),
		newRoute(http.MethodPost, hashMapPath+":multiGet", method.HashMapMultiGet, hashMap.multiGet, multiGet),
		newRoute(http.MethodPost, hashMapPath+":multiSet", method.HashMapMultiSet, hashMap.multiSet, multiSet),
		newRoute(http.MethodPost, hashMapPath+":lock", method.LockAcquire, acquireLock, withScope("id").withFields("id", "owner", "ttl")),
		newRoute(http.MethodPost, hashMapPath+":renewLock", method.LockRenew, renewLock, heldLock),
		newRoute(http.MethodPost, hashMapPath+":unlock", method.LockRelease, releaseLock, heldLock),

		newRoute(http.MethodPost, sortedMapPath+":increment", method.SortedMapIncrement, sortedMap.incrementItem, increment),
		newRoute(http.MethodPost, sortedMapPath+":multiGet", method.SortedMapMultiGet, sortedMap.multiGet, multiGet),
		newRoute(http.MethodPost, sortedMapPath+":multiSet", method.SortedMapMultiSet, sortedMap.multiSet, multiSet),
		newRoute(http.MethodGet, sortedMapPath+":rank", method.SortedMapRank, getRank,
			withScope("id", "numericSortKey", "stringSortKey", "orderBy", "before", "after")),
		newRoute(http.MethodGet, sortedMapPath+":size", method.SortedMapSize, getSortedMapSize, withScope()),

		newRoute(http.MethodGet, queuePath+":size", method.QueueSize, getQueueSize, withScope("excludeInvisible")),
		newRoute(http.MethodPost, queuePath+":abandon", method.QueueAbandon, abandonRead, withScope().withFields("readKey")),
		newRoute(http.MethodPost, queuePath+":cancel", method.QueueCancel, cancelItem, withScope("id").withFields("id")),
		newRoute(http.MethodPost, queuePath+":extend", method.QueueExtend, extendRead,
			withScope("readId", "invisibilityWindow").withFields("readId", "invisibilityWindow")),
	}
}
