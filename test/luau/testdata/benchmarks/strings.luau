-- Concatenation, formatting, patterns and string keys.
local counts, byteCount = {}, 0
for i = 1, 100000 do
	local line = string.format("player_%d scored %d", i % 1000, i) .. " in round " .. i % 7
	local name, score = line:match("^(%S+) scored (%d+)")
	counts[name] = (counts[name] or 0) + tonumber(score)
	byteCount += #line:gsub("%d", "#"):upper() + #`{name}:{score}`
end
return counts.player_7, byteCount
