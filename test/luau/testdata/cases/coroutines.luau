local co = coroutine.create(function(a, b) local c = coroutine.yield(a + b) return c * 2 end) return {coroutine.resume(co, 1, 2)}, {coroutine.resume(co, 5)}, {coroutine.resume(co)}
--> return {true, 3}, {true, 10}, {false, "cannot resume dead coroutine"}

local co co = coroutine.create(function() coroutine.yield(coroutine.status(co), coroutine.wrap(function() return coroutine.status(co) end)()) end) return coroutine.status(co), {coroutine.resume(co)}, coroutine.status(co), coroutine.resume(co), coroutine.status(co)
--> return "suspended", {true, "running", "normal"}, "suspended", true, "dead"

local r = {} for v in coroutine.wrap(function() for i = 1, 3 do coroutine.yield(i) end end) do r[v] = v * v end return r
--> return {1, 4, 9}

local f = coroutine.wrap(function() return pcall(function() error(coroutine.yield(1)) end) end) return f(), f("late")
--> return 1, false, "case:1: late"

local f = coroutine.wrap(function() return xpcall(function() return coroutine.yield(1) end, print) end) return f(), f(2, 3)
--> return 1, true, 2, 3

local f = coroutine.wrap(function() return pcall(pcall, coroutine.yield, 1) end) return f(), f(2)
--> return 1, true, true, 2

local f = coroutine.wrap(function() for v in function() return coroutine.yield("asked") end do return v end end) return f(), f(9)
--> return "asked", 9

local f = coroutine.wrap(function() return setmetatable({}, {__call = function() return coroutine.yield(1) end})() end) return f(), f(2)
--> return 1, 2

return coroutine.resume(coroutine.create(function() return setmetatable({}, {__index = function() coroutine.yield() end}).x end))
--> return false, "attempt to yield across metamethod/C-call boundary"

return coroutine.resume(coroutine.create(function() table.sort({1, 2}, coroutine.yield) end))
--> return false, "attempt to yield across metamethod/C-call boundary"

return coroutine.resume(coroutine.create(function() string.gsub("a", ".", coroutine.yield) end))
--> return false, "attempt to yield across metamethod/C-call boundary"

return coroutine.wrap(function() return coroutine.isyieldable(), setmetatable({}, {__index = coroutine.isyieldable}).x end)()
--> return true, false

return coroutine.resume(coroutine.create(function() error({1}) end))
--> return false, {1}

coroutine.wrap(function() error("inner") end)()
--> error "case:1: case:1: inner"

local f = coroutine.wrap(function() end) f() f()
--> error "case:1: cannot resume dead coroutine"

return coroutine.wrap(function() return coroutine.resume(coroutine.running()) end)()
--> return false, "cannot resume running coroutine"

local co co = coroutine.create(function() return coroutine.wrap(function() return coroutine.resume(co) end)() end) return coroutine.resume(co)
--> return true, false, "cannot resume normal coroutine"

local co = coroutine.create(function() pcall(coroutine.yield) error("unreachable") end) coroutine.resume(co) return coroutine.close(co), coroutine.status(co), coroutine.resume(co)
--> return true, "dead", false, "cannot resume dead coroutine"

local co = coroutine.create(print) return coroutine.close(co), coroutine.status(co)
--> return true, "dead"

local co = coroutine.create(function() error("kept") end) coroutine.resume(co) return {coroutine.close(co)}, coroutine.close(co)
--> return {false, "case:1: kept"}, true

return coroutine.wrap(function() return pcall(coroutine.close, coroutine.running()) end)()
--> return false, "cannot close running coroutine"

return coroutine.wrap(math.max)(1, 5)
--> return 5

local f = coroutine.wrap(coroutine.yield) return {f(1, 2)}, {f(3)}
--> return {1, 2}, {3}

return coroutine.create(1)
--> error "case:1: invalid argument #1 to 'create' (function expected, got number)"

return coroutine.resume(1)
--> error "case:1: invalid argument #1 to 'resume' (thread expected, got number)"

local shared = 0 local f = coroutine.wrap(function() while true do shared += 1 coroutine.yield() end end) f() shared *= 10 f() return shared
--> return 11

local function walk(n) if n > 0 then walk(n - 1) coroutine.yield(n) walk(n - 1) end end local r = {} for v in coroutine.wrap(function() walk(3) end) do table.insert(r, v) end return r
--> return {1, 2, 1, 3, 1, 2, 1}

local all = {} for i = 1, 2000 do all[i] = coroutine.wrap(function() coroutine.yield() return i end) all[i]() end local sum = 0 for _, f in all do sum += f() end return sum
--> return 2001000
