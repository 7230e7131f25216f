return #{1, nil, 3}, #{nil, nil, 3}, #{1, nil, 3, nil}, #{1, 2, nil, 4, nil, nil}, #{nil}, #{nil, 2}, #{n = 1}
--> return 3, 3, 3, 4, 0, 2, 0

return #{[1] = 1, [2] = 2, [4] = 4}, #{[2] = 1, [1] = 1, [3] = 1}, #{[2] = 2, 1}
--> return 4, 3, 2

local function pack(...) return {...} end return #pack(1, nil, 3), #pack(nil, nil), #pack(1, nil), #pack(nil, 2, nil, 4, nil)
--> return 3, 0, 1, 2

local t = {} t[1] = 1 t[2] = 2 t[4] = 4 return #t
--> return 4

local t = {1, 2, 3} t[4] = 4 t[5] = 5 t[7] = 7 local before = #t t[8] = 8 return before, #t
--> return 7, 8

local t = {} for i = 5, 2, -1 do t[i] = i end local before = #t t[1] = 1 return before, #t
--> return 0, 5

local t = table.create(5) local before = #t t[5] = 5 return before, #t
--> return 0, 5

local t = {} t[50000000] = true return #t, next(t)
--> return 0, 50000000, true

local queue, first = {}, 1 for i = 1, 1000 do queue[i] = i if i % 3 ~= 0 then queue[first] = nil first += 1 end end local n = 0 for _ in queue do n += 1 end return n
--> return 333

return {1, 2, [2] = "keyed", [3] = 3}, {a = 1, a = 2}, {a = nil}
--> return {1, "keyed", 3}, {["a"] = 2}, {}

local t = {1, 2} table.insert(t, 3) table.insert(t, 1, 0) table.insert(t, 5, 9) table.insert(t, 9, "far") return t
--> return {0, 1, 2, 3, 9, [9] = "far"}

table.insert({}, 1, 2, 3)
--> error "case:1: wrong number of arguments to 'insert'"

table.insert({})
--> error "case:1: wrong number of arguments to 'insert'"

table.insert(nil, 1)
--> error "case:1: invalid argument #1 to 'insert' (table expected, got nil)"

local t = {1, 2, 3, 4} return table.remove(t), table.remove(t, 1), table.remove(t, 7), table.remove({}), t
--> return 4, 1, nil, nil, {2, 3}

return table.concat({1, "a", 2.5}, ", "), table.concat({}), table.concat({1, 2, 3}, "", 2, 3), table.concat({1}, "x", 2, 1)
--> return "1, a, 2.5", "", "23", ""

return table.concat({1, {}})
--> error "case:1: invalid value (table) at index 2 in table for 'concat'"

return table.concat({1}, "", 1, 2)
--> error "case:1: invalid value (nil) at index 2 in table for 'concat'"

return table.pack(1, nil, 3), table.pack()
--> return {1, ["n"] = 3, [3] = 3}, {["n"] = 0}

return table.unpack({1, 2}, 0, 3)
--> return nil, 1, 2, nil

return table.unpack({}, 1, 1e4)
--> error "case:1: too many results to unpack"

return table.create(3, "x"), table.create(0)
--> return {"x", "x", "x"}, {}

return table.create(-1)
--> error "case:1: invalid argument #1 to 'create' (size out of range)"

return table.find({1, 2, 1}, 1), table.find({1, 2, 1}, 1, 2), table.find({1, nil, 3}, 3), table.find({}, 1)
--> return 1, 3, nil, nil

return table.find({}, 1, 0)
--> error "case:1: invalid argument #3 to 'find' (index out of range)"

return table.move({1, 2, 3}, 1, 3, 2), table.move({1, 2, 3}, 2, 3, 1), table.move({1, 2}, 1, 2, 3, {}), table.move({1}, 2, 1, 5)
--> return {1, 1, 2, 3}, {2, 3, 3}, {[3] = 1, [4] = 2}, {1}

return table.move({[-5] = 1, [1e6] = 2}, -10, 1e7, 0, {[3] = "cleared"})
--> return {[1000010] = 2, [5] = 1}

local t = {3, 1, 2} table.sort(t) local u = {"b", "C", "a"} table.sort(u) return t, u
--> return {1, 2, 3}, {"C", "a", "b"}

local t = {} for i = 1, 200 do t[i] = i * 37 % 211 end table.sort(t, function(a, b) return a > b end) return t[1], t[100], t[200]
--> return 210, 106, 1

table.sort({1, 2}, 3)
--> error "case:1: invalid argument #2 to 'sort' (function expected, got number)"

table.sort({{}, {}})
--> error "attempt to compare table < table"

table.sort({1, 2}, function() error("in comparison") end)
--> error "case:1: in comparison"

local t = {1, 2, a = 3} table.clear(t) t.b = 1 return t, #t
--> return {["b"] = 1}, 0

local mt = {} local t = table.freeze(setmetatable({1, a = {}}, mt)) local c = table.clone(t) c[2] = 2 return c, c.a == t.a, getmetatable(c) == mt, table.isfrozen(t), table.isfrozen(c)
--> return {1, 2, ["a"] = {}}, true, true, true, false

table.clone(setmetatable({}, {__metatable = 1}))
--> error "case:1: invalid argument #1 to 'clone' (table has a protected metatable)"

local t = table.freeze({a = 1}) t.a = 2
--> error "case:1: attempt to modify a readonly table"

local t = table.freeze({1}) t[1] = 2
--> error "case:1: attempt to modify a readonly table"

table.freeze(table.freeze({}))
--> error "case:1: invalid argument #1 to 'freeze' (table is already frozen)"

local t = table.freeze({2, 1}) return pcall(table.insert, t, 1), pcall(table.remove, t), pcall(table.sort, t), pcall(table.clear, t), pcall(rawset, t, 1, 1), pcall(setmetatable, t, {})
--> return false, false, false, false, false, false, "attempt to modify a readonly table"

return table.maxn({1, [7.5] = 1, x = 1}), table.maxn({}), table.getn({1, 2})
--> return 7.5, 0, 2

local sum = 0 table.foreach({a = 1, b = 2}, function(_, v) sum += v end) return sum, table.foreachi({5, 6}, function(i, v) if i == 2 then return v end end)
--> return 3, 6
