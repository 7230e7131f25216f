-- Ranks players by coins in an ordered data store.
local DataStoreService = game:GetService("DataStoreService")
local Players = game:GetService("Players")
local Repeat = require(script.Parent.Repeat)

local leaderboard = DataStoreService:GetOrderedDataStore("leaderboard")

Players.PlayerAdded:Connect(function(player)
	Repeat(player, 600, function()
		local coins = player:GetAttribute("Coins")
		if coins then
			leaderboard:SetAsync(`player-{player.UserId}`, coins)
		end
	end)
end)

Repeat(game, 60, function()
	local best = leaderboard:GetSortedAsync(false, 10):GetCurrentPage()[1]
	workspace:SetAttribute("Champion", best and best.key)
end)
