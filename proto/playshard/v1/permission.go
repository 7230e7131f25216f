package playshardv1

// KeyHeader is the gRPC metadata entry and the HTTP header that carries the API key.
const KeyHeader = "x-api-key"

// UnitsHeader is the HTTP header that gives what a memory-store request cost.
const UnitsHeader = "X-Playshard-Units"

// Permission is something that an API key may do in its universes.
type Permission string

// The first eight permissions are Open Cloud's; the rest are Playshard's own.
const (
	PermitQueueAdd       Permission = "memory-store.queue:add"
	PermitQueueDequeue   Permission = "memory-store.queue:dequeue"
	PermitQueueDiscard   Permission = "memory-store.queue:discard"
	PermitSortedMapRead  Permission = "memory-store.sorted-map:read"
	PermitSortedMapWrite Permission = "memory-store.sorted-map:write"
	PermitHashMapRead    Permission = "memory-store.hash-map:read"
	PermitHashMapWrite   Permission = "memory-store.hash-map:write"
	PermitFlush          Permission = "memory-store:flush"

	// PermitBrowse allows reading every structure without spending quota.
	PermitBrowse Permission = "memory-store:browse"
	// PermitReportPlayers allows a game server to report its player count.
	PermitReportPlayers Permission = "universe:report-players"
	// PermitUniverseRead allows reading a universe's quotas, limits and usage.
	PermitUniverseRead Permission = "universe:read"
)

// Open Cloud's permissions for data stores.
const (
	PermitStoreList     Permission = "universe-datastores.control:list"
	PermitStoreCreate   Permission = "universe-datastores.control:create"
	PermitStoreDelete   Permission = "universe-datastores.control:delete"
	PermitStoreSnapshot Permission = "universe-datastores.control:snapshot"
	PermitEntryList     Permission = "universe-datastores.objects:list"
	PermitEntryCreate   Permission = "universe-datastores.objects:create"
	PermitEntryRead     Permission = "universe-datastores.objects:read"
	PermitEntryUpdate   Permission = "universe-datastores.objects:update"
	PermitEntryDelete   Permission = "universe-datastores.objects:delete"
	PermitVersionList   Permission = "universe-datastores.versions:list"
	PermitVersionRead   Permission = "universe-datastores.versions:read"
	PermitOrderedRead   Permission = "universe.ordered-data-store.scope.entry:read"
	PermitOrderedWrite  Permission = "universe.ordered-data-store.scope.entry:write"
)

// The permissions for messaging. Open Cloud has only the first.
const (
	PermitPublish   Permission = "universe-messaging-service:publish"
	PermitSubscribe Permission = "universe-messaging-service:subscribe"
)

// Permissions lists every permission that a key can hold.
func Permissions() []Permission {
	return []Permission{
		PermitQueueAdd, PermitQueueDequeue, PermitQueueDiscard,
		PermitSortedMapRead, PermitSortedMapWrite, PermitHashMapRead, PermitHashMapWrite,
		PermitFlush, PermitBrowse, PermitReportPlayers, PermitUniverseRead,
		PermitStoreList, PermitStoreCreate, PermitStoreDelete, PermitStoreSnapshot,
		PermitEntryList, PermitEntryCreate, PermitEntryRead, PermitEntryUpdate, PermitEntryDelete,
		PermitVersionList, PermitVersionRead, PermitOrderedRead, PermitOrderedWrite,
		PermitPublish, PermitSubscribe,
	}
}
