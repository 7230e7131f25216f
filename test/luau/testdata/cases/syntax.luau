return 0x10, 0XfF, 0b101, 1_000_000, 0x_ff, 1e3, 1E-2, .5, 5., 1e+2, 1e999
--> return 16, 255, 5, 1000000, 255, 1000, 0.01, 0.5, 5, 100, inf

return 0xFFFFFFFFFFFFFFFF, 0x20000000000001, 9007199254740993, 010
--> return 18446744073709552000, 9007199254740992, 9007199254740992, 10

return "\a\b\f\n\r\t\v\\\"\'", '\65\066\0677', "\x41\xff", "\u{48}\u{E9}\u{20AC}\u{1F600}", "\q"
--> return "\007\008\012\010\013\009\011\"'", "ABC7", "A\255", "H\195\169\226\130\172\240\159\152\128", "q"

return "a\z
   b", "c\
d"
--> return "ab", "c\010d"

return [[
first
second]], [==[a]]b]=]c]==], [[]]
--> return "first\010second", "a]]b]=]c", ""

--[==[ a ]] comment ]==] return 1 -- another
--> return 1

--[ not long
return 2
--> return 2

local name = "x" return `{name}={1 + 1} \{literal} {`nested {name}`} {nil} {true}`
--> return "x=2 {literal} nested x nil true"

return `{ ({1, 2})[2] }`, ``, `100%`, `{"%s"}`
--> return "2", "", "100%", "%s"

return `{setmetatable({}, {__tostring = function() return "object" end})}`
--> return "object"

return 2 ^ 3 ^ 2, -2 ^ 2, 2 ^ -1, not 1 == 2, 1 .. 2 == "12", 1 + 2 * 3 - 4 / 2, -7 // 2 * 3, #"ab" + 1
--> return 512, -4, 0.5, false, true, 5, -12, 3

return 1 or 2 and nil, nil and 1 or 2, 1 < 2 == true, "a" .. "b" .. 1 + 2
--> return 1, 2, true, "ab3"

return if false then 1 elseif nil then 2 else 3, (if true then 1 else 2) + 1, if true then 1 else 2 + 1
--> return 3, 2, 1

local continue, type, export, typeof, const = 1, 2, 3, 4, 5 continue += 1 type = type + export return continue, type, typeof, const
--> return 2, 5, 4, 5

local function continue() return 1 end for _ = 1, 2 do continue() end return continue()
--> return 1

const a, b = 1, 2 const function f() return a + b end return f()
--> return 3

if local x = tonumber("5") then return x + 1 else return "none" end
--> return 6

local x = "outer" if local x = nil then return 1 elseif local y = x then return y end
--> return "outer"

return if local n = #"abc" then n * 2 else 0
--> return 6

type A = {x: number, [string]: any} type B<T, U = string, V... = ...number> = (T, U) -> V... return 1
--> return 1

export type Shape = {kind: "circle", r: number} | {kind: "square", read side: number} return 1
--> return 1

type F = <T>(a: T, ...number) -> (T, string) type G = () -> () type H = (() -> ())? return 1
--> return 1

type U = | "a" | "b" | true | nil type I = & {a: number} & {b: number} type L = {{number}} return 1
--> return 1

local M = {} type T = typeof(M) type Q = M.Type<number, (string, number), ...any> return 1
--> return 1

type function Id(t) return t end return 1
--> return 1

local function f<T, U...>(a: T, b: number?, ...: U...): (T, U...) return a, ... end return f(1, nil, 3)
--> return 1, 3

local f: (number) -> number = function(x: number): number return x end return f(2)
--> return 2

for i: number = 1, 1 do for k: number, v: string in {"a"} do return i, k, v end end
--> return 1, 1, "a"

local function two() return 1, 2 end return (two() :: any) :: number, two() :: any
--> return 1, 1

local function id<T>(x: T): T return x end return id<<number>>(4)
--> return 4

@native local function f() return 1 end @[deprecated {use = "f"}] function g() return 2 end return f(), g()
--> return 1, 2

local t = {1, 2; 3, x = 4; ["y"] = 5,}; ; return t
--> syntax error case:1: Expected identifier when parsing expression, got ';'

local function f(x) return x end return f"a", f[[b]], f{1}, f'c':upper()
--> return "a", "b", {1}, "C"

local t = {a = {b = {}}} function t.a.b:m(x) return self == t.a.b, x end function t.a.f() return 1 end return t.a.f(), t.a.b:m(2)
--> return 1, true, 2

return
--> return

local x =
--> syntax error case:1: Expected identifier when parsing expression, got <eof>

x = = 1
--> syntax error case:1: Expected identifier when parsing expression, got '='

local t = {1, 2
--> syntax error case:1: Expected '}' (to close '{' at column 11), got <eof>

f(1,
2
--> syntax error case:2: Expected ')' (to close '(' at line 1), got <eof>

if x then
--> syntax error case:1: Expected 'end' (to close 'then' at column 6), got <eof>

if x y
--> syntax error case:1: Expected 'then' when parsing if statement, got 'y'

for i do end
--> syntax error case:1: Expected 'in' when parsing for loop, got 'do'

for i = 1 do end
--> syntax error case:1: Expected ',' when parsing index range, got 'do'

while true return end
--> syntax error case:1: Expected 'do' when parsing while loop, got 'return'

repeat
--> syntax error case:1: Expected 'until' (to close 'repeat' at column 1), got <eof>

local 1
--> syntax error case:1: Expected identifier when parsing variable name, got '1'

return "abc
--> syntax error case:1: Malformed string; did you forget to finish it?

return [[abc
--> syntax error case:1: Malformed string; did you forget to finish it?

return 1x
--> syntax error case:1: Malformed number

return 1..2
--> syntax error case:1: Malformed number

return 0x
--> syntax error case:1: Malformed number

return "\300"
--> syntax error case:1: String literal contains malformed escape sequence

return "\xZZ"
--> syntax error case:1: String literal contains malformed escape sequence

return "\u{110000000}"
--> syntax error case:1: String literal contains malformed escape sequence

return `a{{1}}`
--> syntax error case:1: Double braces are not permitted within interpolated strings; did you mean '\{'?

return `a{}`
--> syntax error case:1: Malformed interpolated string, expected expression inside '{}'

return `abc
--> syntax error case:1: Malformed string; did you forget to finish it?

break
--> syntax error case:1: break statement must be inside a loop

continue
--> syntax error case:1: continue statement must be inside a loop

while true do local function f() break end end
--> syntax error case:1: break statement must be inside a loop

function f() return ... end
--> syntax error case:1: Cannot use '...' outside of a vararg function

x
--> syntax error case:1: Incomplete statement: expected assignment or a function call

return 1 2
--> syntax error case:1: Expected <eof>, got '2'

end
--> syntax error case:1: Expected <eof>, got 'end'

return a != b
--> syntax error case:1: Unexpected '!='; did you mean '~='?

return a && b
--> syntax error case:1: Unexpected '&&'; did you mean 'and'?

return a || b
--> syntax error case:1: Unexpected '||'; did you mean 'or'?

return !a
--> syntax error case:1: Unexpected '!'; did you mean 'not'?

local x: = 1
--> syntax error case:1: Expected type, got '='

return é
--> syntax error case:1: Expected identifier when parsing expression, got Unicode character U+e9

return if a then b
--> syntax error case:1: Expected 'else' when parsing if then else expression, got <eof>

a:b
--> syntax error case:1: Expected '(', '{' or <string> when parsing function call, got <eof>

a.b.1 = 2
--> syntax error case:1: Incomplete statement: expected assignment or a function call

local t = {a = 1 b = 2}
--> syntax error case:1: Expected ',' after table constructor element

@unknown function f() end
--> syntax error case:1: Invalid attribute '@unknown'

const x = 1 x = 2
--> syntax error case:1: Variable 'x' is constant and may not be reassigned

const x = 1 local function f() x += 1 end
--> syntax error case:1: Variable 'x' is constant and may not be reassigned

const x
--> syntax error case:1: Missing initializer in const declaration

local f = print
(f)(1)
--> syntax error case:2: Ambiguous syntax: this looks like an argument list for a function call, but could also be a start of new statement; use ';' to separate statements

function f(a,) end
--> syntax error case:1: Expected identifier when parsing variable name, got ')'

do return end return 1
--> return

for _ = 1, 2 do break x = 1 end
--> syntax error case:1: Expected 'end' (to close 'do' at column 14), got 'x'

(a) = 1
--> syntax error case:1: Assigned expression must be a variable or a field

local a <const> = 1
--> syntax error case:1: Expected identifier when parsing expression, got '<'

goto done
--> syntax error case:1: Incomplete statement: expected assignment or a function call
