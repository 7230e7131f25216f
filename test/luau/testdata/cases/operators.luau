return 7 // 2, -7 // 2, 7 % 3, -7 % 3, 7 % -3, 5.5 % 2, 1 // 0, 1 % 0, 0 / 0, -1 / 0
--> return 3, -4, 1, 2, -2, 1.5, inf, nan, nan, -inf

local huge = math.huge return 1 % huge, -1 % huge, huge % 1
--> return nan, nan, nan

return 2 ^ 10, 2 ^ 0.5, 10 ^ 22, 10 ^ 308, 10 ^ -5, 1.1 ^ 50, (-2) ^ 3, (-8) ^ (1 / 3), 0 ^ 0, 2 ^ -1074
--> return 1024, 1.4142135623730951, 1e+22, 1e+308, 0.00001, 117.39085287969579, -8, nan, 1, 5e-324

return 0.1 + 0.2, 1e15, 1e21, 1e20, 1e-6, 1e-7, 123456789012345678, -0, 2 ^ 53, 1 / 3, 5e-324, 1.7976931348623157e308
--> return 0.30000000000000004, 1000000000000000, 1e+21, 100000000000000000000, 0.000001, 1e-07, 123456789012345680, -0, 9007199254740992, 0.3333333333333333, 5e-324, 1.7976931348623157e+308

return "10" + 1, "0x10" * 2, " 5 " - 1, -"2", "2" ^ "3", 1 .. 2, 1.5 .. ""
--> return 11, 32, 4, -2, 8, "12", "1.5"

return 1 == "1", 0 == -0, 0 / 0 == 0 / 0, nil == false, {} == {}, "a" .. "b" == "ab", print == print
--> return false, true, false, false, false, true, true

return "a" < "b", "a" < "B", "" < "a", "a\0b" < "a\0c", "10" < "9", "a" <= "a", "\255" > "a"
--> return true, false, true, true, true, true, true

local nan = 0 / 0 return nan < 1, nan > 1, nan <= nan, not (nan >= 1)
--> return false, false, false, true

return nil and 1, false or nil, 0 and "zero", "" and "empty", not nil, not 0
--> return nil, nil, "zero", "empty", true, false

local long = string.rep("x", 100) return long == string.rep("x", 100), ({[long] = 1})[string.rep("xx", 50)]
--> return true, 1

local t = {} t[1.0] = "a" t[2 ^ 53] = "b" t[0] = "c" t[1.5] = "d" t[true] = "e" return t[1], t[2 ^ 53], t[-0], t[1.5], t[true], t["1"]
--> return "a", "b", "c", "d", "e", nil

return 1 + nil
--> error "case:1: attempt to perform arithmetic (add) on number and nil"

return nil - nil
--> error "case:1: attempt to perform arithmetic (sub) on nil"

return {} * 2
--> error "case:1: attempt to perform arithmetic (mul) on table and number"

return "a" / 1
--> error "case:1: attempt to perform arithmetic (div) on string and number"

return true // 1
--> error "case:1: attempt to perform arithmetic (idiv) on boolean and number"

return 1 % {}
--> error "case:1: attempt to perform arithmetic (mod) on number and table"

return "a" ^ "b"
--> error "case:1: attempt to perform arithmetic (pow) on string"

return -{}
--> error "case:1: attempt to perform arithmetic (unm) on table"

return #5
--> error "case:1: attempt to get length of a number value"

return "a" .. {}
--> error "case:1: attempt to concatenate string with table"

return nil .. "a"
--> error "case:1: attempt to concatenate nil with string"

return 1 .. "a" .. true
--> error "case:1: attempt to concatenate string with boolean"

return 1 < "2"
--> error "case:1: attempt to compare number < string"

return 1 > nil
--> error "case:1: attempt to compare nil < number"

return {} <= {}
--> error "case:1: attempt to compare table <= table"

return true >= false
--> error "case:1: attempt to compare boolean <= boolean"

local t return t.x
--> error "case:1: attempt to index nil with 'x'"

local t = {} t.a.b = 1
--> error "case:1: attempt to index nil with 'b'"

local t = {} return t[1][2]
--> error "case:1: attempt to index nil with number"

local t = true return t[{}]
--> error "case:1: attempt to index boolean with table"

local s = "text" s.x = 1
--> error "case:1: attempt to index string with 'x'"

local t = {} t[nil] = 1
--> error "case:1: table index is nil"

local t = {} t[0 / 0] = 1
--> error "case:1: table index is NaN"

return {[nil] = 1}
--> error "case:1: table index is nil"

undefined()
--> error "case:1: attempt to call a nil value"

local t = {} t:missing()
--> error "case:1: attempt to call missing method 'missing' of table"

local t = {field = 5} t:field()
--> error "case:1: attempt to call a number value"

return ("x"):missing()
--> error "case:1: attempt to call missing method 'missing' of string"

local n = 5 n:method()
--> error "case:1: attempt to index number with 'method'"

for _ in 5 do end
--> error "case:1: attempt to iterate over a number value"

for _ in nil do end
--> error "case:1: attempt to iterate over a nil value"

for _ = "a", 2 do end
--> error "case:1: invalid 'for' initial value (number expected, got string)"

for _ = 1, {} do end
--> error "case:1: invalid 'for' limit (number expected, got table)"

for _ = 1, 2, nil do end
--> error "case:1: invalid 'for' step (number expected, got nil)"

local t = {}
local value = t.a
	.b
--> error "case:3: attempt to index nil with 'b'"

local function f()
	error("boom")
end
f()
--> error "case:2: boom"

string.rep(
	"x",
	{}
)
--> error "case:1: invalid argument #2 to 'rep' (number expected, got table)"

local s = "a"
s
	:upper()
	:missing()
--> error "case:4: attempt to call missing method 'missing' of string"
