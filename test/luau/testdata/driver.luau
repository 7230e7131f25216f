-- Returns a function that runs a case and describes its results in printable ASCII. Both interpreters run this code.
local function escapeText(text)
	return (string.gsub(text, "[^ -~]", function(character)
		return string.format("\\%03d", string.byte(character))
	end))
end

local function describeValue(value, depth)
	local kind = type(value)
	if kind == "string" then
		return '"' .. escapeText(value) .. '"'
	elseif kind == "vector" then
		return `vector({value})`
	elseif kind == "nil" or kind == "boolean" or kind == "number" then
		return tostring(value)
	elseif kind ~= "table" or depth == 4 then
		return `<{kind}>`
	end
	local items, fields = {}, {}
	for index, item in ipairs(value) do
		items[index] = describeValue(item, depth + 1)
	end
	for key, item in next, value do
		if items[key] == nil then
			table.insert(fields, `[{describeValue(key, depth + 1)}] = {describeValue(item, depth + 1)}`)
		end
	end
	table.sort(fields)
	return "{" .. table.concat(table.move(fields, 1, #fields, #items + 1, items), ", ") .. "}"
end

return function(case)
	local results, descriptions = table.pack(pcall(case)), {}
	for index = 2, results.n do
		descriptions[index - 1] = describeValue(results[index], 0)
	end
	return (if results[1] then "return " else "error ") .. table.concat(descriptions, ", ")
end
