-- Players enter a queue. Any server takes eight of them at a time, and records the match under its read id.
local MemoryStoreService = game:GetService("MemoryStoreService")
local Players = game:GetService("Players")
local Repeat = require(script.Parent.Repeat)

local MATCH_SIZE = 8

local queue = MemoryStoreService:GetQueue("matchmaking")
local matches = MemoryStoreService:GetHashMap("matches")

Players.PlayerAdded:Connect(function(player)
	Repeat(player, 600, function()
		queue:AddAsync(player.UserId, 120)
	end)
end)

Repeat(game, 15, function()
	local userIds, readId = queue:ReadAsync(MATCH_SIZE, true, 0)
	if #userIds > 0 then
		matches:SetAsync(readId, userIds, 120)
		queue:RemoveAsync(readId)
	end
end)
