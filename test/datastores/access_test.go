package datastores

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// withNewKey returns a copy of u that calls with a new API key, limited to stores and permissions.
func (u universe) withNewKey(stores []string, permissions ...pb.Permission) universe {
	key := &pb.ApiKey{Name: "test", Universes: []int64{u.id}, DataStores: stores}
	for _, permission := range permissions {
		key.Permissions = append(key.Permissions, string(permission))
	}
	created, err := pb.NewControlClient(u.c.Conn(0)).CreateKey(u.t.Context(), &pb.CreateKeyRequest{Key: key})
	require.NoError(u.t, err)
	u.key = created.Secret
	return u
}

func (u universe) requireMissingPermission(permission pb.Permission, format string, args ...any) {
	u.t.Helper()
	require.Contains(u.t, u.callForError(pb.Status_AccessDenied, format, args...).Message, string(permission))
}

// permissionRows has a line for every kind of call, in an order in which each succeeds.
var permissionRows = []struct {
	line       string
	permission pb.Permission
}{
	{`get "key": "k"`, pb.PermitEntryRead},
	{`list_keys "count": 1`, pb.PermitEntryList},
	{`list_versions "key": "k"`, pb.PermitVersionList},
	{`list_stores "count": 1`, pb.PermitStoreList},
	{`set "key": "k", "value": "2", "mustExist": true`, pb.PermitEntryUpdate},
	{`set "key": "new", "value": "2", "mustNotExist": true`, pb.PermitEntryCreate},
	{`increment "key": "k", "delta": 1`, pb.PermitEntryUpdate},
	{`remove "key": "k"`, pb.PermitEntryDelete},
	{`remove_version "key": "k", "version": "v"`, pb.PermitEntryDelete},
	{`delete_store`, pb.PermitStoreDelete},
	{`undelete_store`, pb.PermitStoreDelete},
	{`snapshot`, pb.PermitStoreSnapshot},
	{`ordered_get "key": "k"`, pb.PermitOrderedRead},
	{`ordered_batch_get "keys": ["k"]`, pb.PermitOrderedRead},
	{`ordered_list "count": 1`, pb.PermitOrderedRead},
	{`ordered_set "key": "k"`, pb.PermitOrderedWrite},
	{`ordered_increment "key": "k"`, pb.PermitOrderedWrite},
	{`ordered_remove "key": "k"`, pb.PermitOrderedWrite},
}

func testPermissions(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	version := u.setValue("k", "1")
	otherUniverse := u
	otherUniverse.key = newUnlimitedUniverse(t, c).withNewKey(nil, pb.Permissions()...).key

	covered := map[string]bool{}
	for _, row := range permissionRows {
		name, _, _ := strings.Cut(row.line, " ")
		covered[name] = true
		lacking := u.withNewKey(nil, slices.DeleteFunc(pb.Permissions(), func(p pb.Permission) bool { return p == row.permission })...)
		for _, denied := range []universe{lacking, otherUniverse} {
			require.Equal(t, pb.Cause_NOT_PERMITTED, denied.callForError(pb.Status_AccessDenied, "%s", row.line).Cause)
			require.Equal(t, pb.Cause_NOT_PERMITTED, denied.sendConcurrently(1, func(int) *pb.DataCall { return u.parseCall("%s", row.line) })[0].Cause)
		}
	}
	require.Len(t, covered, requestFields.Fields().Len(), "a new kind of call needs a line")
	require.Equal(t, pb.File_playshard_v1_data_store_proto.Services().ByName("DataStore").Methods().Len(), len(covered))
	require.Equal(t, version, u.callForEntry(`get "key": "k"`).Version)
	require.Equal(t, []string{"global/k"}, u.listNames(`list_keys "count": 9`))
	require.Empty(t, u.listNames(`ordered_list "count": 9`))

	for _, row := range permissionRows {
		permissions := []pb.Permission{row.permission}
		if strings.HasPrefix(row.line, "increment") {
			permissions = append(permissions, pb.PermitEntryCreate)
		}
		u.withNewKey(nil, permissions...).mustCall("%s", row.line)
	}
}

func testWritePermissions(t *testing.T, c *clustertest.Cluster) {
	const set = `set "key": %q, "value": "2"`
	u := newUnlimitedUniverse(t, c)
	keys := u.findKeyPerGroup("s")
	creator, updater := u.withNewKey(nil, pb.PermitEntryCreate), u.withNewKey(nil, pb.PermitEntryUpdate)
	both := u.withNewKey(nil, pb.PermitEntryCreate, pb.PermitEntryUpdate)

	creator.requireMissingPermission(pb.PermitStoreCreate, set, keys[0])
	both.requireMissingPermission(pb.PermitStoreCreate, `increment "key": "k"`)
	updater.requireCallFails(pb.Status_KeyNotFound, set+`, "mustExist": true`, keys[0])
	require.Empty(t, u.listNames(`list_stores "count": 9`))

	version := u.withNewKey(nil, pb.PermitEntryCreate, pb.PermitStoreCreate).setValue(keys[0], "1")
	creator.requireMissingPermission(pb.PermitEntryUpdate, set, keys[0])
	creator.requireMissingPermission(pb.PermitEntryUpdate, set+`, "ifVersion": %q`, keys[0], version)
	creator.requireMissingPermission(pb.PermitEntryUpdate, `increment "key": %q`, keys[0])
	creator.requireCallFails(pb.Status_DataUpdateConflict, set+`, "mustNotExist": true`, keys[0])
	updater.requireMissingPermission(pb.PermitEntryCreate, set, keys[1])
	updater.requireMissingPermission(pb.PermitEntryCreate, `increment "key": %q`, keys[0])
	require.Equal(t, []string{"1", ""}, []string{u.getValue(keys[0]), u.getValue(keys[1])})

	versionReader := u.withNewKey(nil, pb.PermitVersionRead)
	require.Equal(t, "1", versionReader.callForEntry(`get "key": %q, "version": %q`, keys[0], version).Value)
	versionReader.requireMissingPermission(pb.PermitEntryRead, `get "key": %q`, keys[0])

	updater.mustCall(set, keys[0])
	creator.mustCall(set, keys[1]) // The store exists, though not in this key's group.
	both.mustCall(`increment "key": "new"`)
}

func testKeysRestrictedToStores(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	u.mustCallEach(9, `set "store": "s%d", "key": "k", "value": "1"`)
	some := u.withNewKey([]string{"s3", "s8"}, pb.Permissions()...)

	some.mustCall(`get "store": "s3", "key": "k"`)
	some.mustCall(`ordered_set "store": "s0", "key": "k"`)
	require.Equal(t, [][]string{{"s3"}, {"s8"}}, some.listPages(`list_stores "count": 1`))
	u.mustCallEach(600, `set "store": "t%03d", "key": "k", "value": "1"`)
	token, err := base64.RawURLEncoding.DecodeString(u.withNewKey([]string{"t009"}, pb.PermitStoreList).mustCall(`list_stores "count": 1`).GetStores().NextPageToken)
	require.NoError(t, err)
	require.Contains(t, string(token), "t009", "a token names no store that the key does not cover")
	some.requireCallFails(pb.Status_AccessDenied, "snapshot")
	for _, store := range []string{"s0", "unknown", ""} {
		for _, line := range []string{`get "key": "k"`, `set "key": "k", "value": "2"`, `remove "key": "k"`, `list_keys "count": 1`, `list_versions "key": "k"`, `delete_store "universe": 1`} {
			some.requireCallFails(pb.Status_AccessDenied, `%s, "store": %q`, line, store)
		}
	}
	require.Equal(t, "1", u.callForEntry(`get "store": "s0", "key": "k"`).Value)
}
