package roblox

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/playshard/playshard/luau"
)

// This file has the members of the world and of web services whose results commonly reach a store, or a script's own logic.

// filteredTextProperty holds the text of a TextFilterResult, which is not filtered here.
const filteredTextProperty = "FilteredText"

func defineParts() {
	defaults := map[string]luau.Value{
		"Position": luau.Vector{}.Value(), "Size": luau.Vector{4, 1, 2}.Value(), "Transparency": luau.Number(0),
		"Anchored": luau.Boolean(false), "CanCollide": luau.Boolean(true),
	}
	for name := range strings.FieldsSeq("Part MeshPart SpawnLocation WedgePart CornerWedgePart TrussPart Seat VehicleSeat UnionOperation") {
		defineClass(name, class{ancestors: []string{"BasePart", "PVInstance"}, defaults: defaults})
	}
	defineClass("Model", class{ancestors: []string{"PVInstance"}})
}

func defineTextFilter() {
	getText := func(f *luau.Frame, i *instance) []luau.Value {
		return f.Return(getField(i.properties, filteredTextProperty))
	}
	defineClass("TextFilterResult", class{isComplete: true, methods: methods{
		"GetChatForUserAsync": getText, "GetNonChatStringForBroadcastAsync": getText, "GetNonChatStringForUserAsync": getText,
	}})
	defineClass("TextService", class{methods: methods{"FilterStringAsync": func(f *luau.Frame, i *instance) []luau.Value {
		f.ChargeMemory(instanceBytes)
		result := i.server.newInstance("TextFilterResult", "Instance")
		setField(&result.properties, filteredTextProperty, luau.String(f.CheckString(2)))
		return f.Return(result.value)
	}}})
}

// addDebris destroys an instance after a delay. It ignores a stub.
func addDebris(f *luau.Frame, service *instance) []luau.Value {
	if item, ok := instanceClass.Get(f.Argument(2)); ok && item.user == nil {
		f.ChargeSteps(200) // This bounds the timers of a loop that never yields.
		service.server.scheduleTimer(max(frameTime, toDuration(f.OptionalNumber(3, 10))), item.destroy)
	}
	return nil
}

func encodeURL(f *luau.Frame, _ *instance) []luau.Value {
	f.ChargeMemory(3 * len(f.CheckString(2)))
	return f.Return(luau.String(strings.ReplaceAll(url.QueryEscape(f.CheckString(2)), "+", "%20")))
}

func getUserIDFromName(f *luau.Frame, _ *instance) []luau.Value {
	id, err := strconv.Atoi(strings.TrimPrefix(f.CheckString(2), playerNamePrefix))
	if err != nil {
		panic(f.Errorf("Players:GetUserIdFromNameAsync() failed: Unknown user %q", f.CheckString(2)))
	}
	return f.Return(luau.Integer(id))
}

// loadCharacter gives the player a new character in the next frame.
func loadCharacter(f *luau.Frame, player *instance) []luau.Value {
	player.server.sleep(f, 0)
	if previous := getField(player.properties, "Character"); !previous.IsNil() {
		player.fire("CharacterRemoving", previous)
		setField(&player.properties, "Character", luau.Nil)
	}
	player.spawnCharacter()
	return nil
}

func init() {
	defineParts()
	defineTextFilter()
	defineClass("Debris", class{methods: methods{"AddItem": addDebris}})
	defineClass("LocalizationService", class{methods: methods{"GetCountryRegionForPlayerAsync": newConstantMethod(luau.String("US"))}})
}
