package luau_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/luau"
)

func TestSyntaxErrorGivesLineColumnAndCause(t *testing.T) {
	for source, expected := range map[string]string{
		"local x = = 1":                  "1:11: Expected identifier when parsing expression, got '='",
		"\uFEFFlocal x = = 1":            "1:11: Expected identifier when parsing expression, got '='",
		"x = 1\r\n\r\nif x then\r\n":     "4:1: Expected 'end' (to close 'then' at line 3), got <eof>",
		"x = [[\n\n]] y = 'éé' $":        "3:13: Expected identifier when parsing expression, got '$'",
		"\n\tprint('abc)":                "2:8: Malformed string; did you forget to finish it?",
		"x = 1 --[[ abc":                 "1:7: Unfinished comment; did you forget to close it?",
		"x = “abc”":                      "1:5: Expected identifier when parsing expression, got Unicode character U+201c",
		"x = \xe9":                       "1:5: Expected identifier when parsing expression, got invalid UTF-8 sequence",
		"\xff\xfex\x00":                  "1:1: Source is encoded as UTF-16; expected UTF-8",
		"export local x = 1":             "1:1: 'export' is supported only before 'type'; return a table from the module instead",
		strings.Repeat("local a\n", 201): "201:7: Out of local registers when trying to allocate a: exceeded limit 200",
		"repeat\ncontinue_ = 1 if a then continue end\nlocal b until b": "3:15: Local b used in the repeat..until condition is undefined " +
			"because continue statement on line 2 jumps over it",
	} {
		_, err := luau.Compile("my game/main.luau", source)
		assert.EqualError(t, err, "my game/main.luau:"+expected)
	}
}

func TestByteOrderMarkAndWindowsLineEnds(t *testing.T) {
	const source = "--!strict\nlocal long = [[\na\nb]] -- comment\nlocal continued = 'c\\\nd'\nreturn long, continued, debug.info(1, 'l')\n"
	for _, variant := range []string{source, "\uFEFF" + source, "\uFEFF" + strings.ReplaceAll(source, "\n", "\r\n")} {
		require.Equal(t, []string{"a\nb", "c\nd", "7"}, runScript(t, newVM(t, luau.Options{}), variant))
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	for _, parts := range [][3]string{
		{"x = ", "(", ""}, {"x = ", "{", ""}, {"x = ", "- ", ""}, {"x = ", "a .. ", ""}, {"x = ", "`{", ""}, {"x = ", "if a then ", ""},
		{"x = ", "a + ", "a"}, {"x = ", "a or ", "a"}, {"x = a", ".b", ""}, {"a", "()", ""}, {"a", ":b()", ""}, {"x = ", "a == ", "a"},
		{"", "do ", ""}, {"", "local function f() ", ""}, {"", "@[native{", ""},
		{"type T = ", "{", ""}, {"type T = ", "() -> ", ""}, {"type T = ", "A<", ""}, {"type T = ", "<A = ", ""},
	} {
		_, err := luau.Compile("script", parts[0]+strings.Repeat(parts[1], 20_000)+parts[2])
		assert.ErrorContains(t, err, "Exceeded allowed nesting depth of 1000", parts[1])
	}
}

func TestLongFlatCodeCompiles(t *testing.T) {
	source := "local n = 0 " + strings.Repeat("n += 1 ", 10_000) + "if not n then " + strings.Repeat("elseif n == 0 then ", 10_000) +
		"end return n, #{" + strings.Repeat("{1},", 10_000) + "}"
	require.Equal(t, []string{"10000", "10000"}, runScript(t, newVM(t, luau.Options{}), source))
}

func TestOversizedSourceIsRefused(t *testing.T) {
	_, err := luau.Compile("script", strings.Repeat(" ", luau.MaxSourceBytes+1))
	require.EqualError(t, err, "script:1:1: Source is 16777217 bytes; the limit is 16777216")
}

// FuzzCompile checks that any source either has a syntax error inside it, or runs without a Go panic.
func FuzzCompile(f *testing.F) {
	for _, seed := range []string{
		"", "\uFEFFreturn 0x_ff, 0b1, 1e-3, '\\u{48}\\z \\x41\\65', [==[\r\n]==] --[[", "return `a{`b{1}`}{ {} }\\{`",
		"local a, b = ... a, b[1], c = b, {...}, function() a += 1 end return a .. b, -a // 2 ^ #b",
		"for i = 1, 3 do for k, v in pairs({i, x = i}) do if local y = v then continue else break end end end",
		"repeat local x = 1 local function f() x ..= 2 end until f() while const y = nil do end",
		"export type T<A, B... = ...any> = {read x: A?, [string]: (B...) -> ()} | typeof(f<<T>>(1 :: any))",
		"@native function math.f<T>(a: T, ...: number): ...T return if a then a else ... end",
		"print(xpcall(coroutine.wrap(function(...) error(coroutine.yield(...)) end), debug.traceback, 1))",
		"local t = setmetatable({}, {__index = rawlen, __call = select}) table.insert(t, 1, t.x) table.sort(t) t()",
		"return string.unpack('<i3z', ('%5.2s%q'):format(1, 2), -3), utf8.offset('é', -1), buffer.readbits(buffer.create(2), 3, 9)",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		chunk, err := luau.Compile("script", source)
		if syntaxError, ok := errors.AsType[*luau.SyntaxError](err); ok {
			lines := strings.Split(source, "\n")
			require.LessOrEqual(t, syntaxError.Line, len(lines))
			require.LessOrEqual(t, syntaxError.Column, len(lines[syntaxError.Line-1])+1)
			return
		}
		vm := newVM(t, luau.Options{Limits: luau.Limits{Steps: 10_000, MemoryBytes: 1 << 20}})
		_, err = vm.Call(vm.Load(chunk, nil))
		if scriptError, ok := errors.AsType[*luau.Error](err); ok {
			require.NotEqual(t, luau.PanicError, scriptError.Kind, err)
		}
	})
}
