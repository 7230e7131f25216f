-- Loads a player's coins on joining, adds one each minute, and saves them every five minutes and on leaving.
local DataStoreService = game:GetService("DataStoreService")
local Players = game:GetService("Players")
local Repeat = require(script.Parent.Repeat)

local profiles = DataStoreService:GetDataStore("profiles")
local pendingSaves = 0

local function saveProfile(player: Player)
	local coins = player:GetAttribute("Coins")
	if coins == nil then
		return -- The profile has not loaded, so a save would overwrite it.
	end
	pendingSaves += 1
	local succeeded, problem = pcall(profiles.SetAsync, profiles, `player-{player.UserId}`, { coins = coins }, { player.UserId })
	pendingSaves -= 1
	if not succeeded then
		warn(problem)
	end
end

Players.PlayerAdded:Connect(function(player)
	local succeeded, profile = pcall(profiles.GetAsync, profiles, `player-{player.UserId}`)
	if not succeeded then
		player:Kick("Your profile could not be loaded.")
		return
	end
	player:SetAttribute("Coins", if profile then profile.coins else 0)
	Repeat(player, 60, function()
		player:SetAttribute("Coins", player:GetAttribute("Coins") + 1)
	end)
	Repeat(player, 300, function()
		saveProfile(player)
	end)
end)

Players.PlayerRemoving:Connect(saveProfile)

game:BindToClose(function()
	while pendingSaves > 0 do
		task.wait()
	end
end)
