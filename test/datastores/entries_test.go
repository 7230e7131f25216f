package datastores

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func testEntries(t *testing.T, c *clustertest.Cluster) {
	u, created := newUnlimitedUniverse(t, c), c.Now().UnixMilli()
	require.Nil(t, u.callForEntry(`get "key": "k"`))
	require.Nil(t, u.callForEntry(`remove "key": "k"`))

	written := u.callForEntry(`set "key": "k", "value": "{ \"a\": 1 }", "userIds": [7, 8], "metadata": "{\"m\": true}"`)
	expected := &pb.Entry{
		Scope: "global", Key: "k", Version: written.Version, CreatedAtMs: created, UpdatedAtMs: created,
		UserIds: []int64{7, 8}, Metadata: `{"m":true}`, ValueBytes: 7,
	}
	require.EqualExportedValues(t, expected, written)
	expected.Value = `{"a":1}`
	require.EqualExportedValues(t, expected, u.callForEntry(`get "key": "k", "scope": "global"`))
	require.Nil(t, u.callForEntry(`get "key": "k", "scope": "eu"`))
	require.Nil(t, u.mustCall(`ordered_get "key": "k"`).GetOrdered().Entry, "an ordered store of the same name is another")

	c.Advance(time.Second)
	u.setValue("k", "2")
	replaced := u.callForEntry(`get "key": "k"`)
	require.Empty(t, replaced.UserIds)
	require.Empty(t, replaced.Metadata)
	require.Equal(t, []int64{created, created + 1000}, []int64{replaced.CreatedAtMs, replaced.UpdatedAtMs})

	require.EqualExportedValues(t, replaced, u.callForEntry(`remove "key": "k"`))
	require.Nil(t, u.callForEntry(`remove "key": "k"`))
	miss := u.mustCall(`get "key": "k"`).GetEntry()
	require.Nil(t, miss.Entry)
	require.Nil(t, u.callForEntry(`get "key": "k", "version": %q`, miss.TombstoneVersion))
	require.Equal(t, "2", u.callForEntry(`get "key": "k", "version": %q`, replaced.Version).Value)

	u.mustCall(`remove_version "key": "k", "version": %q`, replaced.Version)
	require.Nil(t, u.callForEntry(`get "key": "k", "version": %q`, replaced.Version))
}

func testConditions(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	u.requireCallFails(pb.Status_KeyNotFound, `set "key": "k", "value": "0", "mustExist": true`)
	first := u.callForEntry(`set "key": "k", "value": "1", "mustNotExist": true`).Version
	require.Equal(t, pb.Cause_ALREADY_EXISTS, u.callForError(pb.Status_DataUpdateConflict, `set "key": "k", "value": "0", "mustNotExist": true`).Cause)
	u.mustCall(`set "key": "k", "value": "2", "ifVersion": %q`, first)
	for _, stale := range []string{first, "no version at all"} {
		require.Equal(t, pb.Cause_VERSION_MISMATCH, u.callForError(pb.Status_DataUpdateConflict, `set "key": "k", "value": "0", "ifVersion": %q`, stale).Cause)
		u.requireCallFails(pb.Status_DataUpdateConflict, `remove "key": "k", "ifVersion": %q`, stale)
	}
	require.Equal(t, "2", u.getValue("k"))

	require.Empty(t, u.callForEntry(`remove "key": "k", "omitValue": true`).Value)
	u.requireCallFails(pb.Status_KeyNotFound, `set "key": "k", "value": "0", "mustExist": true`)
	u.mustCall(`set "key": "k", "value": "3", "mustExist": true, "ifVersion": %q`, u.mustCall(`get "key": "k"`).GetEntry().TombstoneVersion)
	require.Equal(t, "3", u.getValue("k"))
}

func testIncrements(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	require.Empty(t, u.sendConcurrently(60, func(int) *pb.DataCall { return u.parseCall(`increment "key": "k", "delta": 2`) }))
	require.Equal(t, "119", u.callForEntry(`increment "key": "k", "delta": -1`).Value)
	require.Equal(t, pb.Cause_OVERFLOW, u.callForError(pb.Status_ValueNotAllowed, `increment "key": "k", "delta": "%d"`, int64(math.MaxInt64)).Cause)
	require.Equal(t, "119", u.getValue("k"))
	require.Equal(t, "9007199254740992", u.callForEntry(`increment "key": "k", "delta": "%d", "clamp": true`, int64(math.MaxInt64)).Value)

	u.setValue("half", "0.5")
	require.Equal(t, pb.Cause_NOT_A_NUMBER, u.callForError(pb.Status_ValueNotAllowed, `increment "key": "half", "delta": 1`).Cause)
	require.Equal(t, "0.5", u.getValue("half"))
}

func testValuesRoundTrip(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	for key, value := range map[string]string{
		"eu::7":                 `"<b>&é😀"`,
		"a/b":                   `{"5":"x","a":[],"o":{},"n":null}`,
		" ":                     `[12345678901234567890,1.0,-0,1e400]`,
		strings.Repeat("é", 25): `null`,
	} {
		u.setValue(key, value)
		require.Equal(t, value, u.getValue(key))
	}
	require.Equal(t, []string{"global/ ", "global/a/b", "global/eu::7", "global/" + strings.Repeat("é", 25)}, u.listNames(`list_keys "count": 3`))
}

func testOrdered(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	for key, value := range map[string]int64{"a": 5, "b": 5, "c": 5, "z": 0, "low": math.MinInt64, "high": math.MaxInt64} {
		u.mustCall(`ordered_set "key": %q, "value": "%d"`, key, value)
	}
	u.mustCall(`ordered_set "scope": "eu", "key": "other", "value": 1`)
	require.Equal(t, [][]string{{"low", "z"}, {"a", "b"}, {"c", "high"}}, u.listPages(`ordered_list "count": 2`))
	require.Equal(t, [][]string{{"high", "c"}, {"b", "a"}, {"z", "low"}}, u.listPages(`ordered_list "count": 2, "descending": true`))
	require.Equal(t, []string{"z", "a", "b", "c"}, u.listNames(`ordered_list "count": 3, "minValue": 0, "maxValue": 5`))
	require.Len(t, u.mustCall(`ordered_batch_get "keys": ["a", "absent", "z"]`).GetOrderedPage().Entries, 2)

	raised := u.mustCall(`ordered_increment "key": "z", "delta": 7`).GetOrdered().Entry
	require.EqualValues(t, 7, raised.Value)
	u.requireCallFails(pb.Status_ValueNotAllowed, `ordered_increment "key": "high", "delta": 1`)
	require.Equal(t, pb.Cause_ALREADY_EXISTS, u.callForError(pb.Status_DataUpdateConflict, `ordered_set "key": "z", "ifVersion": 0`).Cause)
	u.mustCall(`ordered_set "key": "z", "value": 8, "ifVersion": "%d"`, raised.Version)
	require.Equal(t, pb.Cause_VERSION_MISMATCH, u.callForError(pb.Status_DataUpdateConflict, `ordered_set "key": "z", "ifVersion": "%d"`, raised.Version).Cause)

	require.EqualValues(t, 8, u.mustCall(`ordered_remove "key": "z"`).GetOrdered().Entry.Value)
	require.Nil(t, u.mustCall(`ordered_remove "key": "z"`).GetOrdered().Entry)
	u.requireCallFails(pb.Status_KeyNotFound, `ordered_set "key": "z", "mustExist": true`)
	require.Empty(t, u.listNames(`list_stores "showDeleted": true`), "ordered stores are not listed")
}

func testBadInput(t *testing.T, c *clustertest.Cluster) {
	// With budgets of one request, a bad call that was charged would throttle the good ones below.
	u := newLimitedUniverse(t, c, &pb.Limits{DataBaseRequests: new(int64(1)), DataValueBytes: new(int64(1000))})
	long := strings.Repeat("é", 25) + "x"
	newModifiedSet := func(change func(*pb.SetEntryRequest)) *pb.DataCall {
		call := u.newSetCall("k", "1")
		change(call.GetSet())
		return call
	}
	newSetWithMetadata := func(text string) *pb.DataCall {
		return newModifiedSet(func(r *pb.SetEntryRequest) { r.Metadata = text })
	}
	type row struct {
		call   *pb.DataCall
		status pb.Status
		code   int
		names  string
	}
	rows := []row{
		{u.newSetCall("k", ""), pb.Status_ValueNotAllowed, 103, "value"},
		{u.newSetCall("k", "NaN"), pb.Status_CantStoreValue, 104, "value"},
		{u.newSetCall("k", `{"a":`), pb.Status_CantStoreValue, 104, "value"},
		{u.newSetCall("k", "\"\xff\""), pb.Status_CantStoreValue, 104, "UTF-8"},
		{u.newSetCall("k", strings.Repeat("[", 201)+strings.Repeat("]", 201)), pb.Status_CantStoreValue, 104, "200"},
		{u.newSetCall("k", newRepeatedValue(1001)), pb.Status_ValueTooLarge, 105, "1000"},
		{u.newSetCall("k", newRepeatedValue(100_000)), pb.Status_ValueTooLarge, 105, "1000"},
		{u.newSetCall("\xff", "1"), pb.Status_InvalidRequest, 502, "UTF-8"},
		{u.parseCall(`ordered_list "count": 0`), pb.Status_PageSizeGreater, 106, "100"},
		{u.parseCall(`ordered_list "count": 101`), pb.Status_PageSizeLesser, 106, "100"},
		{u.parseCall(`ordered_list "count": 1, "minValue": 1, "maxValue": 0`), pb.Status_MinMaxOrderInvalid, 107, "minimum"},
		{newSetWithMetadata(`{"a":` + newRepeatedValue(200) + `,"b":` + newRepeatedValue(90) + `}`), pb.Status_AttributeSizeTooLarge, 511, "300"},
		{newSetWithMetadata(`{"` + long + `":1}`), pb.Status_AttributeSizeTooLarge, 511, "50"},
		{newSetWithMetadata(`{"a":` + newRepeatedValue(253) + `}`), pb.Status_AttributeSizeTooLarge, 511, "250"},
		{u.parseCall(`set "key": "k", "value": "1", "userIds": [1, 2, 3, 4, 5]`), pb.Status_UserIdLimitExceeded, 512, "4"},
		{u.parseCall(`increment "key": "k", "userIds": [1, 2, 3, 4, 5]`), pb.Status_UserIdLimitExceeded, 512, "4"},
		{newSetWithMetadata(`[1]`), pb.Status_AttributeFormatError, 513, "metadata"},
		{u.parseCall(`increment "key": "k", "metadata": "{"`), pb.Status_AttributeFormatError, 513, "metadata"},
		{u.parseCall(`get "key": "k", "atMs": 0`), pb.Status_InvalidTimestamp, 0, "epoch"},
		{u.parseCall(`get "key": "k", "atMs": %d`, c.Now().Add(10*time.Minute).UnixMilli()+1), pb.Status_InvalidTimestamp, 0, "10 minutes"},
		{u.parseCall(`list_keys "pageToken": "nonsense"`), pb.Status_InvalidExclusiveStartKey, 502, "token"},
		{u.parseCall(`list_keys "count": -1`), pb.Status_InvalidRequest, 502, "page size"},
		{u.parseCall(`remove_version "key": "k"`), pb.Status_InvalidRequest, 502, "version"},
		{u.parseCall(`ordered_batch_get `), pb.Status_InvalidRequest, 502, "100"},
		{u.parseCall(`ordered_batch_get "keys": ["k"%s]`, strings.Repeat(`, "k"`, 100)), pb.Status_InvalidRequest, 502, "100"},
		{u.parseCall(`ordered_batch_get "keys": ["k", ""]`), pb.Status_KeyNameEmpty, 101, "key"},
		{u.parseCall(`delete_store "store": ""`), pb.Status_KeyNameEmpty, 101, "store"},
	}
	for _, method := range []string{"get", "set", "increment", "remove", "remove_version", "list_versions", "ordered_get", "ordered_set", "ordered_increment", "ordered_remove"} {
		rows = append(rows,
			row{u.parseCall(`%s "key": ""`, method), pb.Status_KeyNameEmpty, 101, "key"},
			row{u.parseCall(`%s "key": %q`, method, long), pb.Status_KeyNameLimit, 102, "key has 51 bytes"},
			row{u.parseCall(`%s "key": "k", "store": %q`, method, long), pb.Status_KeyNameLimit, 102, "store"},
			row{u.parseCall(`%s "key": "k", "scope": %q`, method, long), pb.Status_KeyNameLimit, 102, "scope"},
			row{u.parseCall(`%s "key": "k", "scope": "a/b"`, method), pb.Status_InvalidRequest, 502, "scope"},
			row{u.parseCall(`%s "key": "k", "scope": "-"`, method), pb.Status_InvalidRequest, 502, "scope"})
	}
	for _, row := range rows {
		err := u.sendForError(row.status, row.call)
		require.Equal(t, row.code, err.Status.DataCode(), err)
		require.Contains(t, err.Message, row.names)
	}
	require.Equal(t, pb.Status_InvalidRequest, u.sendConcurrently(1, func(int) *pb.DataCall { return &pb.DataCall{} })[0].Status)

	require.Empty(t, u.listNames(`list_stores "showDeleted": true`))
	require.Empty(t, u.listNames(`ordered_list "count": 100`))
	u.mustSend(newModifiedSet(func(r *pb.SetEntryRequest) {
		r.Store, r.Scope, r.Key, r.Value, r.UserIds = long[:50], long[:50], long[:50], newRepeatedValue(1000), []int64{1, 2, 3, 4}
		r.Metadata = `{"a":` + newRepeatedValue(252) + `,"b":` + newRepeatedValue(37) + `}`
	}))
}
