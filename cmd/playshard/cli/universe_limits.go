package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/internal/bytesize"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// limitHelp describes the fields of pb.Limits. Each field is a flag, described or not.
var limitHelp = map[protoreflect.Name]string{
	"universe_base_units":             "units a minute for a universe without users",
	"universe_units_per_user":         "units a minute that each user adds",
	"request_quota_units":             "units a minute for the universe, whatever its users",
	"memory_base_bytes":               "memory for a universe without users",
	"memory_bytes_per_thousand_users": "memory that 1,000 users add",
	"memory_quota_bytes":              "memory for the universe, whatever its users",
	"lookback_seconds":                "how long a peak of users counts toward the memory quota",
	"structure_units":                 "units a minute for one structure",
	"partition_units":                 "units a minute for one partition",
	"key_write_units":                 "write units a minute for one hash-map key",
	"key_read_units":                  "read units a minute for one hash-map key",
	"structure_items":                 "items in one sorted map or queue",
	"structure_bytes":                 "size of one sorted map or queue",
	"value_bytes":                     "size of a value's JSON",
	"name_chars":                      "length of a structure's name",
	"key_chars":                       "length of a key",
	"sort_key_chars":                  "length of a text sort key",
	"expiration_seconds":              "longest lifetime of an item",
	"page_items":                      "items in one page of a listing or range",
	"read_items":                      "items in one queue read",
	"list_partitions":                 "partitions that a full listing of a hash map pays for",
	"list_page_partitions":            "how many of those one engine-style page scans",

	"data_base_requests":        "requests a minute in each data-store budget of a universe without users",
	"standard_reads_per_user":   "reads a minute that each user adds, for standard data stores",
	"standard_writes_per_user":  "writes a minute that each user adds, for standard data stores",
	"standard_lists_per_user":   "listings a minute that each user adds, for standard data stores",
	"standard_removes_per_user": "removes a minute that each user adds, for standard data stores",
	"ordered_reads_per_user":    "reads a minute that each user adds, for ordered data stores",
	"ordered_writes_per_user":   "writes a minute that each user adds, for ordered data stores",
	"ordered_lists_per_user":    "listings a minute that each user adds, for ordered data stores",
	"ordered_removes_per_user":  "removes a minute that each user adds, for ordered data stores",
	"data_partition_requests":   "data-store requests a minute for one partition",
	"data_key_read_bytes":       "bytes a minute read from one data-store key",
	"data_key_write_bytes":      "bytes a minute written to one data-store key",
	"storage_base_bytes":        "storage for a universe without lifetime users",
	"storage_bytes_per_user":    "storage that each lifetime user adds",
	"storage_quota_bytes":       "storage for the universe, whatever its users",
	"data_value_bytes":          "size of a data-store value's JSON",
	"data_name_bytes":           "size of a data store's name or scope",
	"data_key_bytes":            "size of a data-store key",
	"metadata_bytes":            "size of an entry's metadata as JSON",
	"metadata_key_bytes":        "size of one key of metadata",
	"metadata_value_bytes":      "size of one value of metadata",
	"entry_user_ids":            "user ids on one entry",
	"batch_get_keys":            "keys in one batch get of an ordered data store",
	"v1_requests":               "requests a minute of each kind through Open Cloud v1",
	"v1_read_bytes":             "bytes a minute read through Open Cloud v1",
	"v1_write_bytes":            "bytes a minute written through Open Cloud v1",
	"snapshot_requests":         "data-store snapshot requests a minute",

	"topic_chars":                  "length of a topic",
	"message_bytes":                "size of a published message",
	"topic_base_messages":          "deliveries a minute on one topic, before those that game servers add",
	"topic_messages_per_server":    "deliveries a minute on one topic that each game server adds",
	"universe_base_messages":       "deliveries a minute on all topics, before those that game servers add",
	"universe_messages_per_server": "deliveries a minute on all topics that each game server adds",

	"users_per_server":                "users who count as one game server for messaging",
	"server_base_publishes":           "publishes a minute by a game server without players",
	"server_publishes_per_player":     "publishes a minute that each player adds to a game server",
	"server_subscribe_calls":          "subscribe calls a minute by one game server",
	"server_base_subscriptions":       "subscriptions of a game server without players",
	"server_subscriptions_per_player": "subscriptions that each player adds to a game server",
}

func listLimitFields() []protoreflect.FieldDescriptor {
	descriptors := (&pb.Limits{}).ProtoReflect().Descriptor().Fields()
	fields := make([]protoreflect.FieldDescriptor, descriptors.Len())
	for i := range fields {
		fields[i] = descriptors.Get(i)
	}
	return fields
}

func getLimitFlagName(field protoreflect.FieldDescriptor) string {
	return strings.ReplaceAll(string(field.Name()), "_", "-")
}

func formatLimit(limits *pb.Limits, field protoreflect.FieldDescriptor) string {
	if !limits.ProtoReflect().Has(field) {
		return "by users"
	}
	return limits.ProtoReflect().Get(field).String()
}

func buildLimitTable(u *pb.Universe) [][]string {
	rows := [][]string{{"LIMIT", "FIGURE", "DEFAULT"}}
	limits, defaults := u.Limits(), pb.DefaultLimits()
	for _, field := range listLimitFields() {
		rows = append(rows, []string{getLimitFlagName(field), formatLimit(limits, field), formatLimit(defaults, field)})
	}
	return rows
}

// universeSettings gathers the flags that `universe create` and `universe set` share.
type universeSettings struct {
	pb.UpdateUniverseRequest
}

func (s *universeSettings) addFlags(cmd *cobra.Command) {
	cmd.Long = cmd.Short + ".\n\nEach limit takes a whole number, or the word default for Roblox's figure.\nA size may have a unit, as in 500KB or 2GiB."
	cmd.Flags().SortFlags = false
	addUsersFlag(cmd, "users", "concurrent users, on top of those that game servers report", &s.Users)
	addUsersFlag(cmd, "lifetime-users", "users who have ever played, which set the storage limit; game servers' reports add to it", &s.LifetimeUsers)
	addParsedFlag(cmd, "limits", "roblox|off", "with off, rates and quotas refuse nothing; size limits stay", func(text string) error {
		if text != "roblox" && text != "off" {
			return errors.New("give roblox or off")
		}
		s.LimitsOff = new(text == "off")
		return nil
	})
	defaults := pb.DefaultLimits()
	for _, field := range listLimitFields() {
		usage := fmt.Sprintf("%s (Roblox: %s)", cmp.Or(limitHelp[field.Name()], describePriceLimit(string(field.Name()))), formatLimit(defaults, field))
		kind := "int"
		if isSizeLimit(field) {
			kind = "size"
		}
		addParsedFlag(cmd, getLimitFlagName(field), kind, usage, func(text string) error { return s.setLimit(field, text) })
	}
}

func addUsersFlag(cmd *cobra.Command, name, usage string, into **int64) {
	addParsedFlag(cmd, name, "int", usage, func(text string) error {
		users, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return errors.New("give a whole number")
		}
		*into = &users
		return nil
	})
}

// setLimit lets the last flag for a limit win.
func (s *universeSettings) setLimit(field protoreflect.FieldDescriptor, text string) error {
	if s.Overrides == nil {
		s.Overrides = &pb.Limits{}
	}
	name := string(field.Name())
	s.ResetLimits = slices.DeleteFunc(s.ResetLimits, func(reset string) bool { return reset == name })
	if text == "default" {
		s.Overrides.ProtoReflect().Clear(field)
		s.ResetLimits = append(s.ResetLimits, name)
		return nil
	}
	value, err := parseLimit(field, text)
	if err != nil {
		return fmt.Errorf("%w, or the word default", err)
	}
	s.Overrides.ProtoReflect().Set(field, protoreflect.ValueOfInt64(value))
	return nil
}

func isSizeLimit(field protoreflect.FieldDescriptor) bool {
	return strings.Contains(string(field.Name()), "_bytes")
}

func parseLimit(field protoreflect.FieldDescriptor, text string) (int64, error) {
	if isSizeLimit(field) {
		return bytesize.Parse[int64](text)
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("give a whole number")
	}
	return value, nil
}
