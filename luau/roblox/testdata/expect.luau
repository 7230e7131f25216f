local HttpService = game:GetService("HttpService")
local expect = {}

-- Tables are compared by their JSON.
function expect.equal(actual, expected)
	if type(actual) == "table" and type(expected) == "table" then
		actual, expected = HttpService:JSONEncode(actual), HttpService:JSONEncode(expected)
	end
	if actual ~= expected then
		error(`got {actual}, expected {expected}`, 2)
	end
end

function expect.failure(text, action, ...)
	local succeeded, problem = pcall(action, ...)
	if succeeded or not string.find(problem, text, 1, true) then
		error(`got {problem}, expected an error with "{text}"`, 2)
	end
end

return expect
