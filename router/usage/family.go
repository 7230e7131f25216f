package usage

import (
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const familyCount = method.DataStore + 1

// familyConfig holds what differs between the measurements of memory stores and of data stores.
type familyConfig struct {
	// metricPrefix starts the family's metric names, and callNoun names one of its calls in their help text.
	metricPrefix, callNoun string
	latencyHelp            string
	hasRequestUnits        bool
	// initialStatuses have a series from the start. The series of another status starts with its first call.
	initialStatuses []pb.Status
	// unchartedStatuses are counted for Prometheus only.
	unchartedStatuses []pb.Status
	// limitLabels maps the cause of a rejection to its "limit" label.
	limitLabels map[pb.Cause]string
}

var familyConfigs = [familyCount]familyConfig{
	method.MemoryStore: {
		metricPrefix: "playshard_", callNoun: "Memory-store", hasRequestUnits: true,
		latencyHelp: "Time from a call's arrival to its response. Queue reads that waited are left out.",
		initialStatuses: []pb.Status{
			pb.Status_Success, pb.Status_NoItemFound, pb.Status_DataUpdateConflict, pb.Status_AccessDenied, pb.Status_InvalidRequest,
			pb.Status_ItemValueSizeTooLarge, pb.Status_DataStructureItemsOverLimit, pb.Status_DataStructureMemoryOverLimit,
			pb.Status_TotalMemoryOverLimit, pb.Status_DataStructureRequestsOverLimit, pb.Status_PartitionRequestsOverLimit,
			pb.Status_TotalRequestsOverLimit, pb.Status_InternalError, pb.Status_InvalidExpirationTime, pb.Status_UnpublishedPlace,
		},
		// Roblox's engine raises these without a request, so its charts do not show them.
		unchartedStatuses: []pb.Status{pb.Status_InvalidExpirationTime, pb.Status_UnpublishedPlace},
		limitLabels: map[pb.Cause]string{
			pb.Cause_UNIVERSE_UNITS: "universe_units", pb.Cause_STRUCTURE_UNITS: "structure_units", pb.Cause_PARTITION_UNITS: "partition_units",
			pb.Cause_KEY_WRITE_UNITS: "key_write_units", pb.Cause_KEY_READ_UNITS: "key_read_units", pb.Cause_UNIVERSE_MEMORY: "universe_memory",
			pb.Cause_STRUCTURE_ITEMS: "structure_items", pb.Cause_STRUCTURE_BYTES: "structure_bytes",
			pb.Cause_OVERLOADED: "overloaded", pb.Cause_NODE_FULL: "node_full",
		},
	},
	method.DataStore: {
		metricPrefix: "playshard_data_", callNoun: "Data-store",
		latencyHelp:     "Time from a data-store call's arrival to its response.",
		initialStatuses: []pb.Status{pb.Status_Success}, // Most other pairs of method and status never occur.
		limitLabels: map[pb.Cause]string{
			pb.Cause_UNIVERSE_UNITS: "budget", pb.Cause_PARTITION_UNITS: "partition_requests",
			pb.Cause_KEY_READ_UNITS: "key_read_bytes", pb.Cause_KEY_WRITE_UNITS: "key_write_bytes",
			pb.Cause_UNIVERSE_STORAGE: "storage", pb.Cause_UNIVERSE_HISTORY: "history",
			pb.Cause_OVERLOADED: "overloaded", pb.Cause_NODE_FULL: "node_full",
		},
	},
}
