-- Prints the events that libraries_test.go checks: open, saved and close, each with a key and a counter.
local Players = game:GetService("Players")
local TS = require(game.ReplicatedStorage.rbxts_include.RuntimeLib)
local Lapis = TS.import(script, TS.getModule(game.ReplicatedStorage.rbxts_include, "@rbxts", "lapis").out)

Lapis.setConfig({ showRetryWarnings = false })
local collection = Lapis.createCollection("documents", { defaultData = { counter = 0 } })
local isClosing = false
game:BindToClose(function() isClosing = true end)

Players.PlayerAdded:Connect(function(player)
	local key = tostring(player.UserId)
	local isLoaded, document = collection:load(key):await()
	if not isLoaded then
		return
	end
	local counter = document:read().counter
	print("open", key, counter)
	document:beforeClose(function() print("close", key, 0) end)
	while player.Parent and not isClosing do
		counter += 1
		local savedCounter = counter
		document:write({ counter = counter })
		document:save():andThen(function() print("saved", key, savedCounter) end, warn)
		task.wait(_G.stayTime / 2)
	end
	-- The session outlasts the player's stay, so that the next server finds it locked.
	task.wait(3)
	if not isClosing then
		document:close():catch(warn)
	end
end)
