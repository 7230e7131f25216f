-- Shows each player the five emptiest servers. The server reads the list once for all of its players.
local MemoryStoreService = game:GetService("MemoryStoreService")
local Players = game:GetService("Players")
local ReplicatedStorage = game:GetService("ReplicatedStorage")
local Repeat = require(script.Parent.Repeat)

local servers = MemoryStoreService:GetSortedMap("servers")

Repeat(game, 30, function()
	local playerCount = #Players:GetPlayers()
	servers:SetAsync(game.JobId, { players = playerCount }, 90, playerCount)
end)

Repeat(game, 30, function()
	local list = servers:GetRangeAsync(Enum.SortDirection.Ascending, 5)
	ReplicatedStorage.ServerList:FireAllClients(list)
end)
