-- Floating-point loops over local variables: the Mandelbrot set.
local size, insideCount = 400, 0
for row = 0, size - 1 do
	for column = 0, size - 1 do
		local real, imaginary = 2 * column / size - 1.5, 2 * row / size - 1
		local x, y, iteration = 0, 0, 0
		while iteration < 50 and x * x + y * y <= 4 do
			x, y = x * x - y * y + real, 2 * x * y + imaginary
			iteration += 1
		end
		if iteration == 50 then
			insideCount += 1
		end
	end
end
return insideCount
