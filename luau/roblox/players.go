package roblox

import (
	"slices"
	"strconv"
	"strings"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	"github.com/playshard/playshard/luau/roblox/internal/jsonvalue"
)

const playerNamePrefix = "Player"

func (s *server) newPlayer(u *user) *instance {
	player := s.newInstance("Player", playerNamePrefix+strconv.Itoa(u.id))
	player.user = u
	return player
}

func (s *server) listPlayers() []*instance {
	return slices.DeleteFunc(slices.Clone(s.getService("Players").getChildren()), func(child *instance) bool { return child.user == nil })
}

// getCharacter returns the player's model, which it creates on first use.
func (i *instance) getCharacter() luau.Value {
	if getField(i.properties, "Character").IsNil() {
		s := i.server
		character := s.newInstance("Model", i.name)
		for _, child := range []*instance{s.newInstance("Humanoid", "Humanoid"), s.newInstance("Part", "HumanoidRootPart"), s.newInstance("Part", "Head")} {
			child.setParent(character)
		}
		setField(&i.properties, "Character", character.value)
	}
	return getField(i.properties, "Character")
}

func (i *instance) spawnCharacter() {
	if i.signals["CharacterAdded"] != nil {
		i.fire("CharacterAdded", i.getCharacter())
	}
}

func newPlayerSearch(matches func(player *instance, argument luau.Value) bool) binding.Method[*instance] {
	return func(f *luau.Frame, i *instance) []luau.Value {
		for _, player := range i.getChildren() {
			if f.ChargeSteps(1); player.user != nil && matches(player, f.Argument(2)) {
				return f.Return(player.value)
			}
		}
		return f.Return(luau.Nil)
	}
}

// moveUser calls move in a later event, unless the player has left by then.
func (s *server) moveUser(u *user, move func()) {
	if u == nil {
		return
	}
	player := u.player
	s.game.After(0, func() {
		if u.player == player {
			move()
		}
	})
}

func kickPlayer(f *luau.Frame, player *instance) []luau.Value {
	s, u := player.server, getUser(f, 1)
	s.moveUser(u, func() {
		u.leaveServer()
		s.game.After(transferTime, func() { s.endSession(u) })
	})
	return nil
}

func getJoinData(f *luau.Frame, _ *instance) []luau.Value {
	if u := getUser(f, 1); u != nil && u.teleportJSON != "" {
		return f.Return(binding.NewRecord(f,
			binding.Field{Name: "SourcePlaceId", Value: luau.Integer(placeID)}, binding.Field{Name: "TeleportData", Value: decodeValue(f, u.teleportJSON)}))
	}
	return f.Return(binding.NewRecord(f))
}

// destination is where a teleport goes: a reserved server, the server with a job id, or any other public server.
type destination struct{ accessCode, jobID string }

// getPrivateServerID derives game.PrivateServerId from an access code.
func getPrivateServerID(accessCode string) string { return strings.TrimPrefix(accessCode, "code-") }

func (r *run) newAccessCode() string { return "code-" + r.newGUID() }

// teleportPlayers moves players, which is a Player or an array of them.
func teleportPlayers(f *luau.Frame, players luau.Value, to destination, data luau.Value) {
	s := getServer(f)
	dataJSON, err := jsonvalue.Encode(f, data, jsonvalue.Lenient)
	if err != nil {
		panic(f.Errorf("invalid teleport data: %v", err))
	}
	list := players.AsTable()
	if list == nil {
		list = luau.NewList(players)
	}
	findServer := func() *server {
		if to.accessCode != "" {
			return s.findReservedServer(to.accessCode)
		}
		if index := slices.IndexFunc(s.publicServers, func(other *server) bool { return other.jobID == to.jobID && other.hasRoom() }); index >= 0 {
			return s.publicServers[index]
		}
		return s.findPublicServer(s)
	}
	for _, value := range list.All() {
		player, ok := instanceClass.Get(value)
		if f.ChargeMemory(128); !ok || player.user == nil {
			panic(f.Errorf("cannot teleport a %s, expected a Player", value.TypeName()))
		}
		if u := player.user; u.player == player {
			s.moveUser(u, func() {
				u.teleportJSON = dataJSON
				s.transferUser(u, findServer)
			})
		}
	}
}

func teleportWithOptions(f *luau.Frame, service *instance) []luau.Value {
	s, options := service.server, checkOptions(f, 4)
	var to destination
	to.accessCode, _ = getField(options, "ReservedServerAccessCode").AsString()
	to.jobID, _ = getField(options, "ServerInstanceId").AsString()
	if getField(options, "ShouldReserveServer").IsTruthy() {
		to.accessCode = s.newAccessCode()
	}
	teleportPlayers(f, f.CheckTable(3).Value(), to, getField(options, "TeleportData"))
	s.sleep(f, 0)
	return f.Return(binding.NewRecord(f, binding.Field{Name: "ReservedServerAccessCode", Value: luau.String(to.accessCode)},
		binding.Field{Name: "PrivateServerId", Value: luau.String(getPrivateServerID(to.accessCode))}))
}

// checkOptions returns the properties of the options instance at position, or nil.
func checkOptions(f *luau.Frame, position int) *luau.Table {
	if f.Argument(position).IsNil() {
		return nil
	}
	return instanceClass.Check(f, position).properties
}

// newAccessors returns the methods GetX and SetX, which keep a value in the property X.
func newAccessors(property string) methods {
	return methods{
		"Get" + property: func(f *luau.Frame, i *instance) []luau.Value { return f.Return(getField(i.properties, property)) },
		"Set" + property: func(f *luau.Frame, i *instance) []luau.Value {
			setField(&i.properties, property, f.Argument(2))
			return nil
		},
	}
}

func defineTeleportService() {
	// The arguments are the positions of the players and the teleport data.
	newLegacyTeleport := func(playersPosition, dataPosition int, getDestination func(f *luau.Frame) destination) binding.Method[*instance] {
		return func(f *luau.Frame, _ *instance) []luau.Value {
			teleportPlayers(f, f.CheckAny(playersPosition), getDestination(f), f.Argument(dataPosition))
			return nil
		}
	}
	teleport := newLegacyTeleport(3, 4, func(*luau.Frame) destination { return destination{} })
	reserveServer := func(f *luau.Frame, i *instance) []luau.Value {
		accessCode := i.server.newAccessCode()
		i.server.sleep(f, 0)
		return f.Return(luau.String(accessCode), luau.String(getPrivateServerID(accessCode)))
	}
	defineClass("TeleportService", class{events: []string{"TeleportInitFailed"}, methods: methods{
		"TeleportAsync": teleportWithOptions, "Teleport": teleport, "TeleportPartyAsync": teleport,
		"ReserveServer": reserveServer, "ReserveServerAsync": reserveServer,
		"TeleportToPlaceInstance": newLegacyTeleport(4, 6, func(f *luau.Frame) destination { return destination{jobID: f.CheckString(3)} }),
		"TeleportToPrivateServer": newLegacyTeleport(4, 6, func(f *luau.Frame) destination { return destination{accessCode: f.CheckString(3)} }),
	}})
	defineClass("TeleportOptions", class{isComplete: true, methods: newAccessors("TeleportData"), defaults: map[string]luau.Value{
		"ReservedServerAccessCode": luau.String(""), "ServerInstanceId": luau.String(""), "ShouldReserveServer": luau.Boolean(false),
	}})
}

func init() {
	defineTeleportService()
	defineClass("Players", class{
		events:   []string{"PlayerAdded", "PlayerRemoving"},
		defaults: map[string]luau.Value{"LocalPlayer": luau.Nil, "CharacterAutoLoads": luau.Boolean(true), "RespawnTime": luau.Integer(5)},
		computed: properties{"MaxPlayers": func(_ *luau.Frame, i *instance) luau.Value { return luau.Integer(i.server.cfg.ServerSize) }},
		methods: methods{
			"GetPlayers":        func(f *luau.Frame, i *instance) []luau.Value { return returnInstances(f, i.server.listPlayers()) },
			"GetPlayerByUserId": newPlayerSearch(func(player *instance, id luau.Value) bool { return luau.RawEqual(id, luau.Integer(player.user.id)) }),
			"GetPlayerFromCharacter": newPlayerSearch(func(player *instance, model luau.Value) bool {
				return !model.IsNil() && luau.RawEqual(model, getField(player.properties, "Character"))
			}),
			"GetUserIdFromNameAsync": getUserIDFromName,
			"GetNameFromUserIdAsync": func(f *luau.Frame, _ *instance) []luau.Value {
				return f.Return(luau.String(playerNamePrefix + f.CheckString(2)))
			},
		},
	})
	defineClass("Player", class{
		events:   []string{"CharacterAdded", "CharacterRemoving", "Chatted", "Idled", "OnTeleport"},
		defaults: map[string]luau.Value{"AccountAge": luau.Integer(365), "FollowUserId": luau.Integer(0), "LocaleId": luau.String("en-us"), "Team": luau.Nil},
		methods: methods{
			"Kick": kickPlayer, "GetJoinData": getJoinData, "LoadCharacter": loadCharacter, "LoadCharacterAsync": loadCharacter,
			"GetRankInGroup": newConstantMethod(luau.Integer(0)), "GetRankInGroupAsync": newConstantMethod(luau.Integer(0)),
			"GetRoleInGroup": newConstantMethod(luau.String("Guest")), "GetRoleInGroupAsync": newConstantMethod(luau.String("Guest")),
		},
		computed: properties{
			"DisplayName": func(_ *luau.Frame, i *instance) luau.Value { return luau.String(i.name) },
			"Character":   func(_ *luau.Frame, i *instance) luau.Value { return i.getCharacter() },
			"UserId": func(_ *luau.Frame, i *instance) luau.Value {
				if i.user == nil {
					return luau.Integer(0)
				}
				return luau.Integer(i.user.id)
			},
		},
	})
	defineClass("Humanoid", class{defaults: map[string]luau.Value{"Health": luau.Integer(100), "MaxHealth": luau.Integer(100), "WalkSpeed": luau.Integer(16)}})
}
