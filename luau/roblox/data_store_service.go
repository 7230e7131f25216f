package roblox

import (
	"fmt"
	"strings"

	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	"github.com/playshard/playshard/luau/roblox/internal/datatype"
	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// dataStoreID identifies a handle. scope is empty for AllScopes.
type dataStoreID struct {
	name, scope string
	isOrdered   bool
}

type dataStore struct {
	handle
	scope string // Empty for AllScopes.
}

// droppedCodes are the codes of the methods that have one for a full queue.
var droppedCodes = map[string]int{
	"GetAsync": ratelimit.GetDroppedCode, "BatchGetAsync": ratelimit.GetDroppedCode, "SetAsync": ratelimit.SetDroppedCode,
	"IncrementAsync": ratelimit.IncrementDroppedCode, "UpdateAsync": ratelimit.UpdateDroppedCode,
	"GetSortedAsync": ratelimit.GetSortedDroppedCode, "RemoveAsync": ratelimit.RemoveDroppedCode,
}

// raiseDataStatus raises "code: status: message". A code of 0 is left out.
func raiseDataStatus(f *luau.Frame, code int, status pb.Status, message string) {
	if code == 0 {
		raiseStatus(f, status, message)
	}
	panic(f.NewError(luau.String(fmt.Sprintf("%d: %s: %s", code, status, message))))
}

func raiseDataError(f *luau.Frame, status pb.Status, format string, args ...any) {
	raiseDataStatus(f, status.DataCode(), status, fmt.Sprintf(format, args...))
}

// sendData makes a data-store call, and raises its error. transform may be nil.
func (h handle) sendData(f *luau.Frame, methodName string, call game.Call, transform func(*pb.Reply) *pb.Call) *pb.DataReply {
	call.Site = getServer(f).getCallSite(f, methodName, h)
	reply := execute(f, call, transform)
	if err := reply.GetError(); err.GetStatus() == pb.Status_RequestThrottled {
		raiseDataStatus(f, droppedCodes[methodName], err.Status, methodName+" request dropped: "+err.Message)
	} else if err != nil {
		raiseDataError(f, err.Status, "%s", err.Message)
	}
	return reply.GetData()
}

func (h handle) requestData(f *luau.Frame, methodName string, request *pb.Call) *pb.DataReply {
	return h.sendData(f, methodName, game.Call{Request: request}, nil)
}

// checkKey returns the scope and key that the argument at position 2 names.
func (d *dataStore) checkKey(f *luau.Frame) (scope, key string) {
	if d.scope != "" {
		return d.scope, f.CheckString(2)
	}
	scope, key, hasScope := strings.Cut(f.CheckString(2), "/")
	if !hasScope || scope == "" {
		raiseDataError(f, pb.Status_InvalidRequest, "the key is %q, expected scope/key with AllScopes", f.CheckString(2))
	}
	return scope, key
}

// skipsCache reports whether the DataStoreGetOptions at position 3 turn the cache off.
func skipsCache(f *luau.Frame) bool {
	return luau.RawEqual(getField(checkOptions(f, 3), "UseCache"), luau.Boolean(false))
}

func returnDataStore(f *luau.Frame, id dataStoreID) []luau.Value {
	s := getServer(f)
	if id.name == "" {
		raiseDataError(f, pb.Status_KeyNameEmpty, "the name of the data store is empty")
	}
	if _, exists := s.dataStores[id]; !exists {
		class := standardStoreClass
		if id.isOrdered {
			class = orderedStoreClass
		}
		s.dataStores[id] = class.New(f, &dataStore{newHandle(f, id.name), id.scope})
	}
	return f.Return(s.dataStores[id])
}

// checkStoreID returns the name and scope at positions 2 and 3.
func checkStoreID(f *luau.Frame, hasAllScopes bool) dataStoreID {
	id := dataStoreID{name: f.CheckString(2), scope: f.OptionalString(3, "global")}
	if hasAllScopes != (id.scope == "") {
		raiseDataError(f, pb.Status_InvalidRequest, "the scope is %q, and must be empty exactly when AllScopes is set", id.scope)
	}
	return id
}

func listDataStores(f *luau.Frame, _ *instance) []luau.Value {
	h, prefix, count := newHandle(f, ""), f.OptionalString(2, ""), int32(f.OptionalInt(3, 0))
	return returnPages(f, "ListDataStoresAsync", f.OptionalString(4, ""), func(f *luau.Frame, methodName, token string) (luau.Value, string) {
		request := &pb.ListStoresRequest{Universe: getUniverse(f), Prefix: prefix, Count: count, PageToken: token}
		page := h.requestData(f, methodName, method.DataListStores.Wrap(request)).GetStores()
		return binding.NewList(f, page.GetStores(), func(store *pb.Store) luau.Value {
			return binding.NewRecord(f, binding.Field{Name: "DataStoreName", Value: luau.String(store.Name)},
				binding.Field{Name: "CreatedTime", Value: toNumber(store.CreatedAtMs)}, binding.Field{Name: "UpdatedTime", Value: toNumber(store.UpdatedAtMs)})
		}), page.GetNextPageToken()
	})
}

func toNumber(n int64) luau.Value { return luau.Number(float64(n)) }

func init() {
	defineClass("DataStoreService", class{isComplete: true, defaults: map[string]luau.Value{"AutomaticRetry": luau.Boolean(true)}, methods: methods{
		"ListDataStoresAsync": listDataStores,
		"GetDataStore": func(f *luau.Frame, _ *instance) []luau.Value {
			return returnDataStore(f, checkStoreID(f, getField(checkOptions(f, 4), "AllScopes").IsTruthy()))
		},
		"GetGlobalDataStore": func(f *luau.Frame, _ *instance) []luau.Value {
			return returnDataStore(f, dataStoreID{name: "__global__", scope: "u"})
		},
		"GetOrderedDataStore": func(f *luau.Frame, _ *instance) []luau.Value {
			id := checkStoreID(f, false)
			id.isOrdered = true
			return returnDataStore(f, id)
		},
		"GetRequestBudgetForRequestType": func(f *luau.Frame, i *instance) []luau.Value {
			return f.Return(luau.Integer(i.server.stores.Limiter().GetRequestBudget(datatype.CheckEnum(f, 2, "DataStoreRequestType"))))
		},
		"SetRateLimitForRequestType": func(f *luau.Frame, i *instance) []luau.Value {
			if err := i.server.stores.Limiter().SetRequestRate(datatype.CheckEnum(f, 2, "DataStoreRequestType"), f.CheckInt(3), f.CheckInt(4)); err != nil {
				panic(f.Errorf("%v", err))
			}
			return nil
		},
	}})
	defineClass("DataStoreOptions", class{
		isComplete: true, defaults: map[string]luau.Value{"AllScopes": luau.Boolean(false)}, methods: methods{"SetExperimentalFeatures": newConstantMethod(luau.Nil)},
	})
	defineClass("DataStoreGetOptions", class{isComplete: true, defaults: map[string]luau.Value{"UseCache": luau.Boolean(true)}})
	defineClass("DataStoreSetOptions", class{isComplete: true, methods: newAccessors("Metadata")})
	defineClass("DataStoreIncrementOptions", class{isComplete: true, methods: newAccessors("Metadata")})
}
