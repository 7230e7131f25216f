package roblox

import (
	"slices"
	"strings"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	"github.com/playshard/playshard/luau/roblox/internal/jsonvalue"
)

// placeID is the game's only place.
const placeID = 1

// frameEvents are the signals of RunService, in the order of a frame.
var frameEvents = []string{"PreAnimation", "PreSimulation", "Stepped", "PostSimulation", "Heartbeat"}

// getService returns the service of a class, which it creates on first use.
func (s *server) getService(className string) *instance {
	children := s.root.getChildren()
	if index := slices.IndexFunc(children, func(child *instance) bool { return child.className == className }); index >= 0 {
		return children[index]
	}
	service := s.newInstance(className, className)
	service.parent, s.root.children = s.root, append(s.root.children, service)
	return service
}

func newConstantMethod(result luau.Value) binding.Method[*instance] {
	return func(f *luau.Frame, _ *instance) []luau.Value { return f.Return(result) }
}

func newFailingMethod(message string) binding.Method[*instance] {
	return func(f *luau.Frame, _ *instance) []luau.Value { panic(f.Errorf("%s", message)) }
}

// scheduleFrame requests the next frame, if a script listens for it.
func (s *server) scheduleFrame(runService *instance) {
	hasListener := func(name string) bool {
		return runService.signals[name] != nil && runService.signals[name].connectedCount > 0
	}
	if s.isFrameScheduled || s.state == serverClosed || !slices.ContainsFunc(frameEvents, hasListener) {
		return
	}
	s.isFrameScheduled = true
	s.scheduleTimer(frameTime, func() {
		deltaTime := luau.Number(frameTime.Seconds())
		for _, name := range frameEvents {
			if name == "Stepped" {
				runService.fire(name, s.getUptime(), deltaTime)
			} else {
				runService.fire(name, deltaTime)
			}
		}
		s.isFrameScheduled = false
		s.scheduleFrame(runService)
	})
}

func defineDataModel() {
	getService := func(f *luau.Frame, i *instance) []luau.Value {
		f.ChargeSteps(len(i.children))
		return f.Return(i.server.getService(f.CheckString(2)).value)
	}
	defineClass("DataModel", class{
		methods: methods{
			"GetService": getService, "FindService": getService, "IsLoaded": newConstantMethod(luau.Boolean(true)),
			"BindToClose": func(f *luau.Frame, i *instance) []luau.Value {
				i.server.closeCallbacks.connect(f, 2)
				return nil
			},
		},
		computed: properties{
			"JobId":  func(_ *luau.Frame, i *instance) luau.Value { return luau.String(i.server.jobID) },
			"GameId": func(_ *luau.Frame, i *instance) luau.Value { return luau.Number(float64(i.server.game.Universe)) },
			"PrivateServerId": func(_ *luau.Frame, i *instance) luau.Value {
				return luau.String(getPrivateServerID(i.server.accessCode))
			},
		},
		defaults: map[string]luau.Value{
			"PlaceId": luau.Integer(placeID), "PlaceVersion": luau.Integer(1), "CreatorId": luau.Integer(1), "PrivateServerOwnerId": luau.Integer(0),
		},
	})
	defineClass("Workspace", class{
		ancestors: []string{"Model", "PVInstance"},
		methods:   methods{"GetServerTimeNow": func(f *luau.Frame, i *instance) []luau.Value { return f.Return(i.server.getUnixSeconds()) }},
		computed:  properties{"DistributedGameTime": func(_ *luau.Frame, i *instance) luau.Value { return i.server.getUptime() }},
	})
}

func defineRunService() {
	signals := properties{}
	for _, name := range frameEvents {
		signals[name] = func(_ *luau.Frame, i *instance) luau.Value {
			e := i.getSignal(name)
			if e.onCountChange == nil {
				e.onCountChange = func() { i.server.scheduleFrame(i) }
			}
			return e.value
		}
	}
	returnTrue, returnFalse := newConstantMethod(luau.Boolean(true)), newConstantMethod(luau.Boolean(false))
	defineClass("RunService", class{computed: signals, methods: methods{
		"IsServer": returnTrue, "IsRunning": returnTrue, "IsClient": returnFalse, "IsStudio": returnFalse, "IsEdit": returnFalse, "IsRunMode": returnFalse,
	}})
}

func defineHTTPService() {
	rejectRequest := newFailingMethod("Http requests are not enabled: a script in Playshard reaches no network")
	defineClass("HttpService", class{defaults: map[string]luau.Value{"HttpEnabled": luau.Boolean(false)}, methods: methods{
		"GetAsync": rejectRequest, "PostAsync": rejectRequest, "RequestAsync": rejectRequest, "UrlEncode": encodeURL,
		"JSONEncode": func(f *luau.Frame, _ *instance) []luau.Value {
			text, err := jsonvalue.Encode(f, f.Argument(2), jsonvalue.Lenient)
			if err != nil {
				panic(f.Errorf("Can't convert to JSON: %v", err))
			}
			return f.Return(luau.String(text))
		},
		"JSONDecode": func(f *luau.Frame, _ *instance) []luau.Value { return f.Return(decodeValue(f, f.CheckString(2))) },
		"GenerateGUID": func(f *luau.Frame, i *instance) []luau.Value {
			f.ChargeMemory(40)
			guid := strings.ToUpper(i.server.newGUID())
			if f.Argument(2).IsNil() || f.Argument(2).IsTruthy() {
				guid = "{" + guid + "}"
			}
			return f.Return(luau.String(guid))
		},
	}})
}

func defineEventClasses() {
	defineClass("BindableEvent", class{isComplete: true, events: []string{"Event"}, methods: methods{
		"Fire": func(f *luau.Frame, i *instance) []luau.Value {
			i.fire("Event", f.Arguments()[1:]...)
			return nil
		},
	}})
	defineClass("BindableFunction", class{isComplete: true, defaults: map[string]luau.Value{"OnInvoke": luau.Nil}, methods: methods{
		"Invoke": func(f *luau.Frame, i *instance) []luau.Value {
			return i.invokeCallback(f, "OnInvoke", f.Arguments()[1:])
		},
	}})
	ignore := newConstantMethod(luau.Nil)
	for _, name := range []string{"RemoteEvent", "UnreliableRemoteEvent"} {
		defineClass(name, class{
			ancestors: []string{"BaseRemoteEvent"}, isComplete: true, events: []string{"OnServerEvent", "OnClientEvent"},
			methods: methods{"FireClient": ignore, "FireAllClients": ignore},
		})
	}
	defineClass("RemoteFunction", class{isComplete: true, defaults: map[string]luau.Value{"OnServerInvoke": luau.Nil}, methods: methods{"InvokeClient": ignore}})
}

// invokeCallback calls the function in a property, and waits until there is one.
func (i *instance) invokeCallback(f *luau.Frame, property string, arguments []luau.Value) []luau.Value {
	for getField(i.properties, property).IsNil() {
		i.getSignal(propertySignalPrefix + property).wait(f)
	}
	return f.Call(getField(i.properties, property), arguments...)
}

// defineScenarioService defines what only a test can do. Roblox has no such service.
func defineScenarioService() {
	checkRemote := func(f *luau.Frame, className string) *instance {
		if remote := instanceClass.Check(f, 2); remote.isA(className) {
			getUser(f, 3)
			return remote
		}
		panic(f.TypeError(2, className))
	}
	defineClass("ScenarioService", class{
		isComplete: true,
		computed:   properties{"ServerNumber": func(_ *luau.Frame, i *instance) luau.Value { return luau.Integer(i.server.stores.Index + 1) }},
		methods: methods{
			"FireServer": func(f *luau.Frame, _ *instance) []luau.Value {
				checkRemote(f, "BaseRemoteEvent").fire("OnServerEvent", f.Arguments()[2:]...)
				return nil
			},
			"InvokeServer": func(f *luau.Frame, _ *instance) []luau.Value {
				return checkRemote(f, "RemoteFunction").invokeCallback(f, "OnServerInvoke", f.Arguments()[2:])
			},
			"ShutDownServer": func(_ *luau.Frame, i *instance) []luau.Value {
				i.server.shutDown()
				return nil
			},
			"CrashServer": func(f *luau.Frame, i *instance) []luau.Value {
				w := newWaiter(f)
				i.server.close()
				return w.suspend(f)
			},
			"StopGame": func(_ *luau.Frame, i *instance) []luau.Value {
				i.server.game.After(0, i.server.game.Stop)
				return nil
			},
		},
	})
}

func init() {
	defineDataModel()
	defineRunService()
	defineHTTPService()
	defineEventClasses()
	defineScenarioService()
}
