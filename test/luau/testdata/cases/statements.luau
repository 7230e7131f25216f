local a, b = 1, 2 a, b = b, a return a, b
--> return 2, 1

local a, b, c = 1 return a, b, c
--> return 1, nil, nil

local n = 0 local function f() n += 1 return n end local a = f(), f(), f() return a, n
--> return 1, 3

local function f() return 1, 2, 3 end local a, b, c, d = 0, f() return a, b, c, d
--> return 0, 1, 2, 3

local function f() return 1, 2, 3 end local a, b, c = f(), 10 return a, b, c
--> return 1, 10, nil

local i, t = 1, {} i, t[i] = i + 1, 20 return i, t
--> return 2, {20}

local i, t = 1, {} t[i], i = 20, i + 1 return i, t
--> return 2, {20}

local t = {1, 2} t[1], t[2] = t[2], t[1] return t
--> return {2, 1}

local t = {} local u = t t, t.x = 1, 2 return t, u
--> return 1, {["x"] = 2}

local x = 1 local x = x + 1 do local x = x * 10 end return x
--> return 2

local x = 7 x += 1 x -= 2 x *= 3 x /= 4 x //= 1 x %= 3 x ^= 2 x ..= "!" return x
--> return "1!"

local count, t = 0, {5} local function key() count += 1 return 1 end t[key()] += 1 return t, count
--> return {6}, 1

local total = 1 local function f() total = 10 return 1 end total += f() return total
--> return 11

local a = 1 local function f() a = 2 return 1 end return a + f()
--> return 3

local t, i = {}, 1 local function f() i = 2 return "v" end t[i] = f() return t
--> return {[2] = "v"}

x = 1 x += 1 local function f() x *= 5 end f() return x
--> return 10

local r = {} for i = 10, 1, -3 do r[#r + 1] = i end return r
--> return {10, 7, 4, 1}

local r = {} for i = 0, 1, 0.25 do r[#r + 1] = i end return r
--> return {0, 0.25, 0.5, 0.75, 1}

local r = {} for i = 1, 3 do r[#r + 1] = i i = 10 end return r
--> return {1, 2, 3}

local n = 0 for _ = 1, 0 do n += 1 end for _ = 1, 3, 0 do n += 1 end for _ = 1, 0 / 0 do n += 1 end return n
--> return 0

local r = {} for i = "1", "3", "2" do r[#r + 1] = i end return r
--> return {1, 3}

local limit, n = 3, 0 for _ = 1, limit do limit = 10 n += 1 end return n
--> return 3

local r = {} for i = 1, 6 do if i % 2 == 0 then continue elseif i == 5 then break end r[#r + 1] = i end return r
--> return {1, 3}

local n = 0 repeat local done = n >= 2 n += 1 if n < 2 then continue end until done return n
--> return 3

local n = 0 while true do n += 1 for _ = 1, 3 do break end if n == 3 then break end end return n
--> return 3

local function f() for i = 1, 3 do while true do repeat return i, "x" until false end end end return f()
--> return 1, "x"

local fs = {} for i = 1, 3 do fs[i] = function() i += 10 return i end end return fs[1](), fs[1](), fs[2]()
--> return 11, 21, 12

local fs, n = {}, 0 while n < 2 do n += 1 local v = n fs[n] = function() v += 1 return v end end return fs[1](), fs[2]()
--> return 2, 3

local fs = {} for k, v in {"a", "b"} do fs[k] = function() return k .. v end end return fs[1](), fs[2]()
--> return "1a", "2b"

local function make() local n = 0 return function() n += 1 end, function() return n end end local add, get = make() add() add() return get()
--> return 2

local function outer(x) return function() return function() x += 1 return x end end end local f = outer(1) return f()(), f()()
--> return 2, 3

local function f(n) return if n == 0 then 1 else n * f(n - 1) end return f(10)
--> return 3628800

local function f() return f end local g = f f = 1 return g()
--> return 1

local isOdd local function isEven(n) return n == 0 or isOdd(n - 1) end function isOdd(n) return n ~= 0 and isEven(n - 1) end return isEven(10)
--> return true

local function f(...) return select("#", ...), ... end return f(nil, nil)
--> return 2, nil, nil

local function f(a, b, ...) return a, b, ... end return f(1)
--> return 1, nil

local function f(...) local a, b = ... return (...), b, {..., ...} end return f(1, 2, 3)
--> return 1, 2, {1, 1, 2, 3}

local function f() end return f(), (f()), {f()}, select("#", f())
--> return nil, nil, {}, 0

local function f(...) return ... end return f(f(1, 2), f(3, f(4, 5)))
--> return 1, 3, 4, 5

local function sum(n, ...) if n then return n + sum(...) end return 0 end return sum(table.unpack(table.create(200, 1)))
--> return 200

local function depth(n) return if n == 0 then 0 else 1 + depth(n - 1) end return depth(15000)
--> return 15000

local r = {} for a, b, c in function(_, i) if i < 2 then return i + 1, "b", "c" end end, nil, 0 do r[a] = b .. c end return r
--> return {"bc", "bc"}

local r = {} for k, v, extra in {10, 20} do r[k] = {v, extra} end return r
--> return {{10}, {20}}

local r = {} for k, v in next, {1, 2, 3}, 1 do r[k] = v end return r
--> return {[2] = 2, [3] = 3}

local r = {} for i, v in ipairs({1, 2, nil, 4}) do r[i] = v end return r
--> return {1, 2}

local t = {1, 2, 3, a = 1, b = 2} for k in t do t[k] = nil end return next(t)
--> return nil

local t = {1} for i, v in ipairs(t) do if i < 5 then t[i + 1] = v * 2 end end return t
--> return {1, 2, 4, 8, 16}

local order = {} local function f(n) table.insert(order, n) return order end f(1)[#f(2) + 5] = #f(3) return order
--> return {1, 2, 3, [7] = 3}

local object = setmetatable({}, {__index = function() return function(_, ...) return ... end end}) return object:m(string.byte("abc", 1, 3))
--> return 97, 98, 99

local function f() return value end setfenv(f, {value = 5}) return f(), getfenv(f).value
--> return 5, 5

local function f() setfenv(1, {x = 1}) return function() y = x end end local g = f() g() return getfenv(g), y
--> return {["x"] = 1, ["y"] = 1}, nil

setfenv(1, setmetatable({}, {__index = function(_, name) return name end})) return hello
--> return "hello"
