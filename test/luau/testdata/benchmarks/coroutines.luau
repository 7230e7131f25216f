-- Short coroutines, each with closures, pcall and yields.
local total = 0
for i = 1, 50000 do
	local step = coroutine.wrap(function()
		local _, value = pcall(function()
			return coroutine.yield(i) + coroutine.yield(1)
		end)
		return value
	end)
	total += step() + step(2) + step(3)
end
return total
