-- Array reads, writes and iteration: the sieve of Eratosthenes.
local total = 0
for _ = 1, 20 do
	local isComposite, primes = table.create(200000, false), {}
	for n = 2, 200000 do
		if not isComposite[n] then
			table.insert(primes, n)
			for multiple = n * n, 200000, n do
				isComposite[multiple] = true
			end
		end
	end
	for _, prime in ipairs(primes) do
		total += prime
	end
end
return total
