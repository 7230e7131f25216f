-- Classes, method calls, fields and short-lived tables.
local Point = {}
Point.__index = Point

function Point.new(x, y)
	return setmetatable({ x = x, y = y }, Point)
end

function Point:add(other)
	return Point.new(self.x + other.x, self.y + other.y)
end

function Point:getLength()
	return math.sqrt(self.x * self.x + self.y * self.y)
end

local position, velocity, total = Point.new(0, 0), Point.new(3, 4), 0
for _ = 1, 1000000 do
	position = position:add(velocity)
	total += position:getLength()
end
return total
