package roblox

import (
	"cmp"
	"math"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	"github.com/playshard/playshard/luau/roblox/internal/datatype"
	"github.com/playshard/playshard/luau/roblox/internal/jsonvalue"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// keyInfo is a DataStoreKeyInfo.
type keyInfo struct {
	version, metadata        string
	createdAtMs, updatedAtMs int64
	userIDs                  []int64
}

var (
	standardStoreClass = binding.NewClass[*dataStore]("Instance", "DataStore")
	keyInfoClass       = binding.NewClass[*keyInfo]("Instance", "DataStoreKeyInfo")
)

func decodeEntry(f *luau.Frame, entry *pb.Entry) (value, info luau.Value) {
	if entry == nil || entry.Deleted {
		return luau.Nil, luau.Nil
	}
	return decodeValue(f, entry.Value), keyInfoClass.New(f, &keyInfo{entry.Version, entry.Metadata, entry.CreatedAtMs, entry.UpdatedAtMs, entry.UserIds})
}

func returnEntry(f *luau.Frame, reply *pb.DataReply) []luau.Value {
	return f.Return(decodeEntry(f, reply.GetEntry().GetEntry()))
}

// toInteger raises status unless value is an integer of 64 bits. description names the value in the message.
func toInteger(f *luau.Frame, value luau.Value, status pb.Status, description string) int64 {
	number, ok := value.AsNumber()
	if !ok || number != math.Trunc(number) || number < math.MinInt64 || number >= math.MaxInt64 {
		raiseDataError(f, status, "%s is %s, expected an integer", description, value)
	}
	return int64(number)
}

func checkDelta(f *luau.Frame) int64 {
	return toInteger(f, luau.Number(f.OptionalNumber(3, 1)), pb.Status_ValueNotAllowed, "the delta")
}

func encodeAttributes(f *luau.Frame, userIDs, metadata luau.Value) (ids []int64, metadataJSON string) {
	if !userIDs.IsNil() && userIDs.AsTable() == nil || !metadata.IsNil() && metadata.AsTable() == nil {
		raiseDataError(f, pb.Status_AttributeFormatError, "the user ids are a %s and the metadata a %s, expected tables", userIDs.TypeName(), metadata.TypeName())
	}
	if !userIDs.IsNil() {
		for _, id := range userIDs.AsTable().All() {
			ids = append(ids, toInteger(f, id, pb.Status_AttributeFormatError, "a user id"))
		}
	}
	metadataJSON, err := jsonvalue.Encode(f, metadata, jsonvalue.Strict)
	if err != nil {
		raiseDataError(f, pb.Status_AttributeFormatError, "the metadata cannot be stored: %v", err)
	} else if metadataJSON == "[]" || metadataJSON == "null" {
		metadataJSON = ""
	}
	return ids, metadataJSON
}

func (d *dataStore) newGet(f *luau.Frame) *pb.GetEntryRequest {
	scope, key := d.checkKey(f)
	return &pb.GetEntryRequest{Universe: getUniverse(f), Store: d.name, Scope: scope, Key: key}
}

func (d *dataStore) newSet(f *luau.Frame, value, userIDs, metadata luau.Value) *pb.SetEntryRequest {
	set := &pb.SetEntryRequest{Universe: getUniverse(f), Store: d.name}
	set.Scope, set.Key = d.checkKey(f)
	var err error
	if value.IsNil() {
		raiseDataError(f, pb.Status_ValueNotAllowed, "nil is not allowed in data stores")
	} else if set.Value, err = jsonvalue.Encode(f, value, jsonvalue.Strict); err != nil {
		raiseDataError(f, pb.Status_CantStoreValue, "the value cannot be stored: %v", err)
	}
	set.UserIds, set.Metadata = encodeAttributes(f, userIDs, metadata)
	return set
}

func updateEntry(f *luau.Frame, d *dataStore) []luau.Value {
	f.CheckType(3, luau.TypeFunction)
	var set *pb.SetEntryRequest
	reply := d.sendData(f, "UpdateAsync", game.Call{Request: method.DataGet.Wrap(d.newGet(f))}, func(read *pb.Reply) *pb.Call {
		value, info := decodeEntry(f, read.GetData().GetEntry().GetEntry())
		results, err := callTransform(f, value, info)
		if set = nil; err != nil {
			panic(f.NewError(err.Value))
		} else if results[0].IsNil() {
			return nil
		}
		set = d.newSet(f, results[0], results[1], results[2])
		return method.DataSet.Wrap(set)
	})
	if set == nil {
		return f.Return(luau.Nil, luau.Nil)
	}
	entry := reply.GetEntry().GetEntry()
	return f.Return(decodeValue(f, set.Value), keyInfoClass.New(f, &keyInfo{entry.GetVersion(), set.Metadata, entry.GetCreatedAtMs(), entry.GetUpdatedAtMs(), set.UserIds}))
}

func incrementEntry(f *luau.Frame, d *dataStore) []luau.Value {
	request := &pb.IncrementEntryRequest{Universe: getUniverse(f), Store: d.name, Delta: checkDelta(f)}
	request.Scope, request.Key = d.checkKey(f)
	request.UserIds, request.Metadata = encodeAttributes(f, f.Argument(4), getField(checkOptions(f, 5), "Metadata"))
	return returnEntry(f, d.requestData(f, "IncrementAsync", method.DataIncrement.Wrap(request)))
}

func listKeys(f *luau.Frame, d *dataStore) []luau.Value {
	prefix, count, excludeDeleted := f.OptionalString(2, ""), int32(f.OptionalInt(3, 0)), f.Argument(5).IsTruthy()
	return returnPages(f, "ListKeysAsync", f.OptionalString(4, ""), func(f *luau.Frame, methodName, token string) (luau.Value, string) {
		page := d.requestData(f, methodName, method.DataListKeys.Wrap(&pb.ListEntriesRequest{
			Universe: getUniverse(f), Store: d.name, Scope: d.scope, AllScopes: d.scope == "", Prefix: prefix, Count: count, PageToken: token, ExcludeDeleted: excludeDeleted,
		})).GetEntries()
		return binding.NewList(f, page.GetEntries(), func(entry *pb.Entry) luau.Value {
			name := entry.Key
			if d.scope == "" {
				name = entry.Scope + "/" + name
			}
			return binding.NewRecord(f, binding.Field{Name: "KeyName", Value: luau.String(name)})
		}), page.GetNextPageToken()
	})
}

func listVersions(f *luau.Frame, d *dataStore) []luau.Value {
	scope, key := d.checkKey(f)
	isDescending := !f.Argument(3).IsNil() && datatype.CheckEnum(f, 3, "SortDirection") == 1
	minMs, maxMs, count := int64(f.OptionalNumber(4, 0)), int64(f.OptionalNumber(5, 0)), int32(f.OptionalInt(6, 0))
	return returnPages(f, "ListVersionsAsync", "", func(f *luau.Frame, methodName, token string) (luau.Value, string) {
		page := d.requestData(f, methodName, method.DataListVersions.Wrap(&pb.ListVersionsRequest{
			Universe: getUniverse(f), Store: d.name, Scope: scope, Key: key, Descending: isDescending, MinMs: minMs, MaxMs: maxMs, Count: count, PageToken: token,
		})).GetEntries()
		return binding.NewList(f, page.GetEntries(), func(entry *pb.Entry) luau.Value {
			return binding.NewRecord(f, binding.Field{Name: "Version", Value: luau.String(entry.Version)},
				binding.Field{Name: "CreatedTime", Value: toNumber(entry.UpdatedAtMs)}, binding.Field{Name: "IsDeleted", Value: luau.Boolean(entry.Deleted)})
		}), page.GetNextPageToken()
	})
}

// dataStoreProperties are common to standard and ordered stores.
var dataStoreProperties = map[string]binding.Property[*dataStore]{"Name": func(_ *luau.Frame, d *dataStore) luau.Value { return luau.String(d.name) }}

func init() {
	standardStoreClass.Define(binding.Members[*dataStore]{Properties: dataStoreProperties, Methods: map[string]binding.Method[*dataStore]{
		"UpdateAsync": updateEntry, "IncrementAsync": incrementEntry, "ListKeysAsync": listKeys, "ListVersionsAsync": listVersions,
		"GetAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			return returnEntry(f, d.sendData(f, "GetAsync", game.Call{Request: method.DataGet.Wrap(d.newGet(f)), SkipCache: skipsCache(f)}, nil))
		},
		"SetAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			set := d.newSet(f, f.Argument(3), f.Argument(4), getField(checkOptions(f, 5), "Metadata"))
			return f.Return(luau.String(d.requestData(f, "SetAsync", method.DataSet.Wrap(set)).GetEntry().GetEntry().GetVersion()))
		},
		"RemoveAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			scope, key := d.checkKey(f)
			request := &pb.RemoveEntryRequest{Universe: getUniverse(f), Store: d.name, Scope: scope, Key: key}
			return returnEntry(f, d.requestData(f, "RemoveAsync", method.DataRemove.Wrap(request)))
		},
		"GetVersionAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			get := d.newGet(f)
			if get.Version = f.CheckString(3); get.Version == "" {
				panic(f.ArgumentError(3, "the version is empty"))
			}
			return returnEntry(f, d.requestData(f, "GetVersionAsync", method.DataGet.Wrap(get)))
		},
		"GetVersionAtTimeAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			get := d.newGet(f)
			get.AtMs = new(int64(f.CheckNumber(3)))
			return returnEntry(f, d.requestData(f, "GetVersionAtTimeAsync", method.DataGet.Wrap(get)))
		},
		"RemoveVersionAsync": func(f *luau.Frame, d *dataStore) []luau.Value {
			scope, key := d.checkKey(f)
			request := &pb.RemoveVersionRequest{Universe: getUniverse(f), Store: d.name, Scope: scope, Key: key, Version: f.CheckString(3)}
			d.requestData(f, "RemoveVersionAsync", method.DataRemoveVersion.Wrap(request))
			return nil
		},
	}})
	keyInfoClass.Define(binding.Members[*keyInfo]{
		Properties: map[string]binding.Property[*keyInfo]{
			"Version":     func(_ *luau.Frame, k *keyInfo) luau.Value { return luau.String(k.version) },
			"CreatedTime": func(_ *luau.Frame, k *keyInfo) luau.Value { return toNumber(k.createdAtMs) },
			"UpdatedTime": func(_ *luau.Frame, k *keyInfo) luau.Value { return toNumber(k.updatedAtMs) },
		},
		Methods: map[string]binding.Method[*keyInfo]{
			"GetUserIds": func(f *luau.Frame, k *keyInfo) []luau.Value { return f.Return(binding.NewList(f, k.userIDs, toNumber)) },
			"GetMetadata": func(f *luau.Frame, k *keyInfo) []luau.Value {
				return f.Return(decodeValue(f, cmp.Or(k.metadata, "{}")))
			},
		},
	})
}
