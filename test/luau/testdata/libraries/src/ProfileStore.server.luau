-- Prints the events that libraries_test.go checks: open, saved and close, each with a key and a counter.
local Players = game:GetService("Players")
local TS = require(game.ReplicatedStorage.rbxts_include.RuntimeLib)
local ProfileStore = TS.import(script, TS.getModule(game.ReplicatedStorage.rbxts_include, "@rbxts", "profile-store").src)

local store = ProfileStore.New("profiles", { counter = 0 })

local function runSession(player, key)
	local profile = store:StartSessionAsync(key, { Cancel = function() return player.Parent == nil end })
	if not profile then
		return
	end
	print("open", key, profile.Data.counter)
	profile.OnAfterSave:Connect(function(data) print("saved", key, data.counter) end)
	profile.OnSessionEnd:Connect(function() print("close", key, 0) end)
	while player.Parent and profile:IsActive() do
		profile.Data.counter += 1
		profile:Save()
		task.wait(_G.stayTime / 2)
	end
	-- The session outlasts the player's stay, so that the next server finds it locked.
	task.wait(3)
	profile:EndSession()
end

-- ProfileStore refuses a second session on one server, which a player who returns quickly would start.
local hasSession = {}

Players.PlayerAdded:Connect(function(player)
	local key = tostring(player.UserId)
	while hasSession[key] do
		task.wait(0.5)
	end
	hasSession[key] = true
	runSession(player, key)
	hasSession[key] = nil
end)
