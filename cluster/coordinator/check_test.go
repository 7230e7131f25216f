package coordinator

import (
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/cluster/coordinator/state"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestEveryLimitIsBoundedAndItsDefaultIsValid(t *testing.T) {
	require.NoError(t, checkOverrides(nil))
	require.NoError(t, checkOverrides(pb.DefaultLimits()))
	fields := new(pb.Limits).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		require.Contains(t, limitBounds, field.Name())
		for _, value := range []int64{-1, limitBounds[field.Name()].max + 1, math.MaxInt64} {
			limits := &pb.Limits{}
			limits.ProtoReflect().Set(field, protoreflect.ValueOfInt64(value))
			require.ErrorContains(t, checkOverrides(limits), "overrides."+field.TextName())
		}
	}
}

func TestQuotaFormulasCannotOverflow(t *testing.T) {
	for base, perUser := range map[protoreflect.Name]protoreflect.Name{
		"universe_base_units": "universe_units_per_user",
		"memory_base_bytes":   "memory_bytes_per_thousand_users",
		"data_base_requests":  "standard_reads_per_user",
		"storage_base_bytes":  "storage_bytes_per_user",
	} {
		maximum := new(big.Int).Mul(big.NewInt(limitBounds[perUser].max), big.NewInt(2*state.MaxUsers))
		require.True(t, maximum.Add(maximum, big.NewInt(limitBounds[base].max)).IsInt64(), perUser)
	}
}

func TestBadRequestsNameTheirField(t *testing.T) {
	unknown := &pb.Limits{}
	require.NoError(t, unknown.UnmarshalVT([]byte{0xf8, 0x07, 0x01}))
	both := &pb.UpdateUniverseRequest{Universe: 1, Overrides: &pb.Limits{PageItems: new(int64(5))}, ResetLimits: []string{"page_items"}}
	for expected, err := range map[string]error{
		"universe is 0":             checkCreateUniverse(&pb.CreateUniverseRequest{}),
		"users is -1":               checkCreateUniverse(&pb.CreateUniverseRequest{Universe: 1, Users: -1}),
		"label has 129 characters":  checkCreateUniverse(&pb.CreateUniverseRequest{Universe: 1, Label: strings.Repeat("é", 129)}),
		"label must be UTF-8":       checkCreateUniverse(&pb.CreateUniverseRequest{Universe: 1, Label: "\x1b[2J"}),
		"overrides has a limit":     checkCreateUniverse(&pb.CreateUniverseRequest{Universe: 1, Overrides: unknown}),
		"users is 1000000001":       checkUpdateUniverse(&pb.UpdateUniverseRequest{Universe: 1, Users: new(int64(state.MaxUsers + 1))}),
		`reset_limits has "speed"`:  checkUpdateUniverse(&pb.UpdateUniverseRequest{Universe: 1, ResetLimits: []string{"speed"}}),
		"page_items is both":        checkUpdateUniverse(both),
		"server has 0 characters":   checkReport(&pb.ReportPlayersRequest{Universe: 1}),
		"server must be UTF-8":      checkReport(&pb.ReportPlayersRequest{Universe: 1, Server: "\xff"}),
		"players is -5":             checkReport(&pb.ReportPlayersRequest{Universe: 1, Server: "s", Players: -5}),
		"lifetime_users is -2":      checkUpdateUniverse(&pb.UpdateUniverseRequest{Universe: 1, LifetimeUsers: new(int64(-2))}),
		"first_time_players is -1":  checkReport(&pb.ReportPlayersRequest{Universe: 1, Server: "s", FirstTimePlayers: -1}),
		"scope is 2":                checkSpace(1, 2),
		"group is 3":                checkAllowanceRequest(&peerv1.AllowanceRequest{Universe: 1, Group: 3, GrowthBytes: 1}, 3),
		"secret must be 1 to 512":   CheckSecret("two words"),
		"printable ASCII character": CheckSecret("clé"),
	} {
		require.ErrorContains(t, err, expected)
		require.Equal(t, pb.Status_InvalidRequest, pb.ErrorFrom(err).Status)
	}
}

func TestBadKeysNameTheirField(t *testing.T) {
	flush, read := []string{string(pb.PermitFlush)}, []string{string(pb.PermitEntryRead)}
	for expected, key := range map[string]*pb.ApiKey{
		"key is required":             nil,
		"key.name must be":            {Admin: true, Name: "a\nb"},
		"must be empty":               {Admin: true, Universes: []int64{1}},
		"either key.universes or":     {Permissions: flush},
		"or key.all_universes":        {Permissions: flush, AllUniverses: true, Universes: []int64{1}},
		"key.universes is -1":         {Permissions: flush, Universes: []int64{1, -1}},
		"key.universes has 65":        {Permissions: flush, Universes: make([]int64, 65)},
		"key.permissions is empty":    {AllUniverses: true},
		`key.permissions has "fly"`:   {AllUniverses: true, Permissions: []string{"fly"}},
		`key.cidrs has "10.0.0.0/33"`: {Admin: true, Cidrs: []string{"10.0.0.0/33"}},
		`key.cidrs has "::ffff:`:      {Admin: true, Cidrs: []string{"::ffff:10.0.0.1"}},
		"key.data_stores limits only": {Admin: true, DataStores: []string{"a"}},
		`key.data_stores has ""`:      {AllUniverses: true, Permissions: read, DataStores: []string{"a", ""}},
		"key.data_stores has 65":      {AllUniverses: true, Permissions: read, DataStores: make([]string, 65)},
		"key.cidrs has 33":            {Admin: true, Cidrs: slices.Repeat([]string{"::1"}, 33)},
	} {
		_, err := normalizeKey(key)
		require.ErrorContains(t, err, expected)
	}
}

func TestNormalizeKeySortsAndDeduplicatesFields(t *testing.T) {
	key, err := normalizeKey(&pb.ApiKey{
		Id: "chosen", Universes: []int64{7, 2, 7}, Cidrs: []string{"10.1.2.3/8", "::1"},
		Permissions: []string{"universe.memory-store:flush", "memory-store:flush"},
	})
	require.NoError(t, err)
	require.Empty(t, key.Id)
	require.Equal(t, []int64{2, 7}, key.Universes)
	require.Equal(t, []string{"10.0.0.0/8", "::1/128"}, key.Cidrs)
	require.Equal(t, []string{"memory-store:flush"}, key.Permissions)
	require.NoError(t, CheckSecret(NewSecret()))
}
