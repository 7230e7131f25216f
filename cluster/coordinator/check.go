package coordinator

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	maxTextChars     = 128
	maxUnits         = 1_000_000_000_000_000
	maxBytes         = 1 << 50
	maxPriceMicros   = 1_000_000_000_000
	maxDataNameBytes = 255
	maxMetadataBytes = 16 << 10
	daySeconds       = 24 * 60 * 60
)

type bounds struct{ min, max int64 }

// limitBounds has the range of every field of pb.Limits. With up to twice state.MaxUsers users,
// the quota formulas stay within 64 bits, and the largest page within wire.MaxReplyBytes.
var limitBounds = map[protoreflect.Name]bounds{
	"universe_base_units":             {0, maxUnits},
	"universe_units_per_user":         {0, 1_000_000_000},
	"request_quota_units":             {0, maxUnits},
	"memory_base_bytes":               {0, maxBytes},
	"memory_bytes_per_thousand_users": {0, 4_000_000_000},
	"memory_quota_bytes":              {0, maxBytes},
	"lookback_seconds":                {0, 365 * daySeconds},
	"structure_units":                 {0, maxUnits},
	"partition_units":                 {0, maxUnits},
	"key_write_units":                 {0, maxUnits},
	"key_read_units":                  {0, maxUnits},
	"structure_items":                 {1, 1_000_000_000},
	"structure_bytes":                 {1, maxBytes},
	"value_bytes":                     {1, 1 << 20},
	"name_chars":                      {1, 1024},
	"key_chars":                       {1, 1024},
	"sort_key_chars":                  {0, 1024},
	"expiration_seconds":              {1, 3650 * daySeconds},
	"page_items":                      {1, 1000},
	"read_items":                      {1, 1000},
	"list_partitions":                 {1, 100_000},
	"list_page_partitions":            {1, 100_000},

	"data_base_requests":        {0, maxUnits},
	"standard_reads_per_user":   {0, 1_000_000_000},
	"standard_writes_per_user":  {0, 1_000_000_000},
	"standard_lists_per_user":   {0, 1_000_000_000},
	"standard_removes_per_user": {0, 1_000_000_000},
	"ordered_reads_per_user":    {0, 1_000_000_000},
	"ordered_writes_per_user":   {0, 1_000_000_000},
	"ordered_lists_per_user":    {0, 1_000_000_000},
	"ordered_removes_per_user":  {0, 1_000_000_000},
	"data_partition_requests":   {0, maxUnits},
	"data_key_read_bytes":       {0, maxUnits},
	"data_key_write_bytes":      {0, maxUnits},
	"storage_base_bytes":        {0, maxBytes},
	"storage_bytes_per_user":    {0, 1 << 30},
	"storage_quota_bytes":       {0, maxBytes},
	"data_value_bytes":          {1, pb.MaxDataValueBytes},
	"data_name_bytes":           {1, maxDataNameBytes},
	"data_key_bytes":            {1, maxDataNameBytes},
	"metadata_bytes":            {0, maxMetadataBytes},
	"metadata_key_bytes":        {0, maxMetadataBytes},
	"metadata_value_bytes":      {0, maxMetadataBytes},
	"entry_user_ids":            {0, 256},
	"batch_get_keys":            {1, 1000},
	"v1_requests":               {0, maxUnits},
	"v1_read_bytes":             {0, maxUnits},
	"v1_write_bytes":            {0, maxUnits},
	"snapshot_requests":         {0, maxUnits},

	"topic_chars":                  {1, 1024},
	"message_bytes":                {1, 64 << 10},
	"topic_base_messages":          {0, maxUnits},
	"topic_messages_per_server":    {0, 1_000_000_000},
	"universe_base_messages":       {0, maxUnits},
	"universe_messages_per_server": {0, 1_000_000_000},

	"users_per_server":                {1, 1_000_000},
	"server_base_publishes":           {0, 1_000_000_000},
	"server_publishes_per_player":     {0, 1_000_000},
	"server_subscribe_calls":          {0, 1_000_000_000},
	"server_base_subscriptions":       {0, 1_000_000_000},
	"server_subscriptions_per_player": {0, 1_000_000},

	"memory_requests_price_micros":  {0, maxPriceMicros},
	"memory_storage_price_micros":   {0, maxPriceMicros},
	"standard_reads_price_micros":   {0, maxPriceMicros},
	"standard_writes_price_micros":  {0, maxPriceMicros},
	"standard_lists_price_micros":   {0, maxPriceMicros},
	"standard_removes_price_micros": {0, maxPriceMicros},
	"ordered_reads_price_micros":    {0, maxPriceMicros},
	"ordered_writes_price_micros":   {0, maxPriceMicros},
	"ordered_lists_price_micros":    {0, maxPriceMicros},
	"ordered_removes_price_micros":  {0, maxPriceMicros},
	"data_storage_price_micros":     {0, maxPriceMicros},
}

func (b bounds) checkValue(field string, value int64) error {
	if value < b.min || value > b.max {
		return pb.Invalidf("%s is %d, and must be from %d to %d", field, value, b.min, b.max)
	}
	return nil
}

func checkCreateUniverse(req *pb.CreateUniverseRequest) error {
	return cmp.Or(
		checkUniverseID("universe", req.Universe),
		checkUsers("users", req.Users),
		checkUsers("lifetime_users", req.LifetimeUsers),
		checkOverrides(req.Overrides),
		checkText("label", req.Label, 0),
	)
}

func checkUpdateUniverse(req *pb.UpdateUniverseRequest) error {
	return cmp.Or(
		checkUniverseID("universe", req.Universe),
		checkUsers("users", req.GetUsers()),
		checkUsers("lifetime_users", req.GetLifetimeUsers()),
		checkOverrides(req.Overrides),
		checkResets(req.ResetLimits, req.Overrides),
		checkBudgets(req.Budgets),
	)
}

func checkReport(req *pb.ReportPlayersRequest) error {
	return cmp.Or(
		checkUniverseID("universe", req.Universe),
		checkText("server", req.Server, 1),
		checkUsers("players", req.Players),
		checkUsers("first_time_players", req.FirstTimePlayers),
		checkUsers("counted_first_time_players", req.CountedFirstTimePlayers),
	)
}

func checkAllowanceRequest(req *peerv1.AllowanceRequest, groups int) error {
	return cmp.Or(
		checkSpace(req.Universe, req.Scope),
		bounds{0, int64(groups) - 1}.checkValue("group", int64(req.Group)),
		bounds{0, maxBytes}.checkValue("bytes", req.Bytes),
		bounds{1, maxBytes}.checkValue("growth_bytes", req.GrowthBytes),
	)
}

func checkUniverseID(field string, id int64) error {
	if id <= 0 {
		return pb.Invalidf("%s is %d, and must be a positive id", field, id)
	}
	return nil
}

func checkSpace(universe int64, scope pb.Scope) error {
	if scope != pb.Scope_LIVE && scope != pb.Scope_TEST {
		return pb.Invalidf("scope is %d, and must be LIVE or TEST", scope)
	}
	return checkUniverseID("universe", universe)
}

func checkUsers(field string, users int64) error {
	return bounds{0, state.MaxUsers}.checkValue(field, users)
}

// checkText rejects control characters too, since these texts are shown in terminals and logs.
func checkText(field, text string, minChars int) error {
	if chars := utf8.RuneCountInString(text); chars < minChars || chars > maxTextChars {
		return pb.Invalidf("%s has %d characters, and must have %d to %d", field, chars, minChars, maxTextChars)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return pb.Invalidf("%s must be UTF-8 without control characters", field)
	}
	return nil
}

func checkOverrides(overrides *pb.Limits) error {
	message := overrides.ProtoReflect()
	if len(message.GetUnknown()) > 0 {
		return pb.Invalidf("overrides has a limit that this version of Playshard does not know")
	}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); message.Has(field) {
			if err := limitBounds[field.Name()].checkValue("overrides."+field.TextName(), message.Get(field).Int()); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkResets(names []string, overrides *pb.Limits) error {
	message := overrides.ProtoReflect()
	if len(names) > len(limitBounds) {
		return pb.Invalidf("reset_limits has %d entries, and there are only %d limits", len(names), len(limitBounds))
	}
	for _, name := range names {
		switch field := message.Descriptor().Fields().ByName(protoreflect.Name(name)); {
		case field == nil:
			return pb.Invalidf("reset_limits has %.64q, which is not the name of a limit, such as partition_units", name)
		case message.Has(field):
			return pb.Invalidf("%s is both in overrides and in reset_limits", name)
		}
	}
	return nil
}
