local t = setmetatable({}, {__index = {a = 1}}) return t.a, t.b, rawget(t, "a")
--> return 1, nil, nil

local base = {hello = function(self) return self.name end} base.__index = base local derived = setmetatable({}, base) derived.__index = derived return setmetatable({name = "n"}, derived):hello()
--> return "n"

local t = setmetatable({false, x = false}, {__index = function(_, k) return k end}) return t[1], t[2], t.x, t.y
--> return false, 2, false, "y"

local log = {} local t = setmetatable({a = 1}, {__newindex = function(_, k, v) log[k] = v end}) t.a = 2 t.b = 3 t[1] = 4 t.a = nil t.a = 5 return t, log
--> return {}, {4, ["a"] = 5, ["b"] = 3}

local store = {} local t = setmetatable({}, {__newindex = store}) t.x = 1 return t, store
--> return {}, {["x"] = 1}

local t = setmetatable(table.create(3), {__newindex = function(t, k, v) rawset(t, k, v * 2) end}) t[1] = 1 return t
--> return {2}

local t = {} t.__index = t setmetatable(t, t) return t.x
--> error "case:1: '__index' chain too long; possible loop"

local t = {} t.__newindex = t setmetatable(t, t) t.x = 1
--> error "case:1: '__newindex' chain too long; possible loop"

return setmetatable({}, {__index = "abc"}).len == string.len
--> return true

local mt = {} local t = setmetatable({}, mt) local before = t.x mt.__index = {x = 1} return before, t.x
--> return nil, 1

local t = setmetatable({}, {__call = function(self, ...) return type(self), ... end}) return t(1, 2), pcall(t, 3)
--> return "table", true, "table", 3

return setmetatable({}, {__call = 5})()
--> error "case:1: attempt to call a table value"

local mt = {} for _, name in {"add", "sub", "mul", "div", "idiv", "mod", "pow", "unm"} do mt["__" .. name] = function() return name end end local t = setmetatable({}, mt) return t + 1, 1 - t, t * t, t / 1, t // 1, "a" % t, t ^ 2, -t
--> return "add", "sub", "mul", "div", "idiv", "mod", "pow", "unm"

local t = setmetatable({}, {__sub = function(a, b) return type(a) .. type(b) end}) return t - 1, 1 - t, "1" - t
--> return "tablenumber", "numbertable", "stringtable"

local t = setmetatable({}, {__concat = function(a, b) return `({type(a)} {if type(b) == "table" then "t" else b})` end}) return "a" .. t, t .. "b" .. "c", 1 .. 2 .. t
--> return "(string t)", "(table bc)", "1(number t)"

local t = setmetatable({}, {__add = function(_, n) return n end}) t += 5 return t
--> return 5

local mt = {__eq = function() return 1 end} local a, b = setmetatable({}, mt), setmetatable({}, mt) return a == b, a ~= b, a == 1, rawequal(a, b)
--> return true, false, false, false

return setmetatable({}, {__eq = function() return true end}) == setmetatable({}, {__eq = function() return true end})
--> return false

local a = setmetatable({}, {__eq = function() return false end}) return a == a
--> return false

local mt = {__lt = function(a, b) return a[1] < b[1] end} local a, b = setmetatable({1}, mt), setmetatable({2}, mt) return a < b, a > b, a <= b, a >= b
--> return true, false, true, false

local mt = {__le = function() return "yes" end} return setmetatable({}, mt) <= setmetatable({}, mt)
--> return true

return setmetatable({}, {__lt = function() return true end}) < 1
--> error "case:1: attempt to compare table < number"

local t = setmetatable({1}, {__len = function() return 42 end}) return #t, rawlen(t), table.getn(t)
--> return 42, 1, 1

return #setmetatable({}, {__len = function() return "a" end})
--> error "case:1: '__len' must return a number"

return tostring(setmetatable({}, {__tostring = function() return "custom" end}))
--> return "custom"

return tostring(setmetatable({}, {__tostring = function() return {} end}))
--> error "case:1: '__tostring' must return a string"

local r = {} for k, v in setmetatable({}, {__iter = function() return ipairs({"a", "b"}) end}) do r[k] = v end return r
--> return {"a", "b"}

for _ in setmetatable({}, {__iter = function() end}) do end
--> error "case:1: attempt to call a nil value"

local n = 0 for i in setmetatable({}, {__call = function(_, _, i) if not i then return 7 end end}) do n += i end return n
--> return 7

local t = setmetatable({}, {__metatable = "locked"}) return getmetatable(t), pcall(setmetatable, t, {})
--> return "locked", false, "cannot change a protected metatable"

return getmetatable("").__index == string, getmetatable(1), getmetatable(nil), getmetatable(print)
--> return true, nil, nil, nil

getmetatable("").__index = nil
--> error "case:1: attempt to modify a readonly table"

local p = newproxy(true) getmetatable(p).__index = {x = 1} getmetatable(p).__len = function() return 3 end return p.x, #p, type(p), typeof(p), getmetatable(newproxy())
--> return 1, 3, "userdata", "userdata", nil

local p = newproxy(true) getmetatable(p).__type = "Spoof" return typeof(p), typeof(setmetatable({}, {__type = "Spoof"}))
--> return "userdata", "table"

return newproxy().x
--> error "case:1: attempt to index userdata with 'x'"

local key = {} local t = setmetatable({[key] = 1, "s"}, {__mode = "kv"}) for _ = 1, 1e5 do local _ = {1, 2, 3} end return t[key], t[1]
--> return 1, "s"
