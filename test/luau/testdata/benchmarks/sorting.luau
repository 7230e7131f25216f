-- A leaderboard: a map of records, copied and sorted with a comparison function.
local players, seed = {}, 1
for id = 1, 5000 do
	players["user" .. id] = { id = id, score = 0 }
end
for _ = 1, 20 do
	local ranking = {}
	for _, player in players do
		seed = (player.id * 7919 + player.score * 31) % 100003
		player.score = seed
		ranking[#ranking + 1] = player
	end
	table.sort(ranking, function(a, b)
		return a.score > b.score or a.score == b.score and a.id < b.id
	end)
	seed = ranking[1].id
end
return seed
