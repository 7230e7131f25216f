return type(nil), type(1), type(""), type({}), type(print), type(coroutine.create(print)), type(vector.zero), typeof(buffer.create(0)), _VERSION
--> return "nil", "number", "string", "table", "function", "thread", "vector", "buffer", "Luau"

return type()
--> error "case:1: missing argument #1"

return tonumber("0x1F"), tonumber(" 1e1 "), tonumber(".5"), tonumber("5."), tonumber("-0x1p4"), tonumber("+3"), tonumber("inf"), tonumber("007")
--> return 31, 10, 0.5, 5, -16, 3, inf, 7

return tonumber(""), tonumber("1e"), tonumber("1_0"), tonumber("0b1"), tonumber("1 2"), tonumber(nil), tonumber({}), tonumber("--1")
--> return nil, nil, nil, nil, nil, nil, nil, nil

return tonumber("ff", 16), tonumber("0xff", 16), tonumber("Z", 36), tonumber("8", 8), tonumber("101", 2), tonumber("1.5", 10), tonumber("-1", 2)
--> return 255, 255, 35, nil, 5, 1.5, 18446744073709552000

return tonumber("1", 99)
--> error "case:1: invalid argument #2 to 'tonumber' (base out of range)"

return tonumber()
--> error "case:1: missing argument #1"

return tostring(nil), tostring(true), tostring(-1.5), tostring({}):match("^table: 0x%x+$") ~= nil, tostring({}) == tostring(print)
--> return "nil", "true", "-1.5", true, false

return select(2, "a", "b", "c")
--> return "b", "c"

return select(-1, "a", "b"), select("#"), select(5, 1)
--> return "b", 0

return select(0)
--> error "case:1: invalid argument #1 to 'select' (index out of range)"

return select(-3, 1)
--> error "case:1: invalid argument #1 to 'select' (index out of range)"

return assert(1, "message", 3)
--> return 1, "message", 3

assert(false)
--> error "case:1: assertion failed!"

assert(nil, "custom")
--> error "case:1: custom"

assert()
--> error "case:1: missing argument #1"

assert(false, {})
--> error "case:1: invalid argument #2 to 'assert' (string expected, got table)"

error({code = 1})
--> error {["code"] = 1}

error()
--> error nil

error("plain", 0)
--> error "plain"

error(42)
--> error "case:1: 42"

local function check()
	error("caller", 2)
end
check()
--> error "case:4: caller"

return pcall(error, "no position")
--> return false, "no position"

return pcall(pcall, error, 1)
--> return true, false, "1"

return pcall(nil)
--> return false, "attempt to call a nil value"

return pcall(function(...) return ... end, 1, nil, 3)
--> return true, 1, nil, 3

return xpcall(function(a) error(a) end, function(e) return e .. "!", "dropped" end, "x")
--> return false, "case:1: x!"

return xpcall(function(...) return ... end, print, 1, 2)
--> return true, 1, 2

return xpcall(error, function() error("again") end)
--> return false, "error in error handling"

return xpcall(print)
--> error "case:1: missing argument #2 to 'xpcall' (function expected)"

return xpcall(function() local t = nil return t.x end, function(e) return debug.info(2, "l"), e end)
--> return false, 1

return rawequal("a", "a"), rawlen("abc"), rawget({5}, 1), rawset({}, "k", 1)
--> return true, 3, 5, {["k"] = 1}

return rawlen(5)
--> error "case:1: invalid argument #1 to 'rawlen' (table or string expected)"

return rawset({}, nil, 1)
--> error "table index is nil"

return next({}), next({7}), next({7}, 1), next({a = 1})
--> return nil, 1, nil, "a", 1

return next({}, "absent")
--> error "invalid key to 'next'"

return pairs(nil)
--> error "case:1: invalid argument #1 to 'pairs' (table expected, got nil)"

return ipairs()
--> error "case:1: missing argument #1 to 'ipairs' (table expected)"

local step, t, i = ipairs({"a"}) return i, step(t, 0)
--> return 0, 1, "a"

return setmetatable(1, {})
--> error "case:1: invalid argument #1 to 'setmetatable' (table expected, got number)"

return setmetatable({}, 1)
--> error "case:1: invalid argument #2 to 'setmetatable' (nil or table expected, got number)"

return setmetatable({})
--> error "case:1: missing argument #2 to 'setmetatable' (nil or table expected)"

return unpack({1, 2, 3}, 2)
--> return 2, 3

return getfenv(99)
--> error "case:1: invalid argument #1 to 'getfenv' (invalid level)"

return setfenv(print, {})
--> error "case:1: 'setfenv' cannot change environment of given object"

return newproxy(5)
--> error "case:1: invalid argument #1 to 'newproxy' (nil or boolean expected, got number)"

math.pi = 3
--> error "case:1: attempt to modify a readonly table"

local function named(a, b, ...) return debug.info(1, "nsla") end return named()
--> return "named", "case", 1, 2, true

return debug.info(print, "snla")
--> return "[C]", "print", -1, 0, true

local t = {field = function() end} function t.dotted() end function t:method() end local anonymous = function() end return debug.info(t.field, "n"), debug.info(t.dotted, "n"), debug.info(t.method, "n"), debug.info(anonymous, "n")
--> return "field", "dotted", "method", ""

return debug.info(50, "l")
--> return

return debug.info(1, "x")
--> error "case:1: invalid argument #2 to 'info' (invalid option)"

local function inner()
	return (debug.traceback("message"))
end
return (coroutine.wrap(function() return (inner()) end)())
--> return "message\010case:2 function inner\010case:4\010"

local co = coroutine.create(function()
	coroutine.yield()
end)
coroutine.resume(co)
return debug.traceback(co), debug.info(co, 1, "l")
--> return "case:2\010", 2

local co = coroutine.create(function() error("x") end) coroutine.resume(co) return debug.traceback(co, "after")
--> return "after\010case:1\010"
