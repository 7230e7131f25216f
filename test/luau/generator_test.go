//go:build realclients

package luau

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

// grammar maps each symbol to its productions, in which $symbol is expanded. The first production must not recurse.
type grammar map[string][]string

var symbolPattern = regexp.MustCompile(`\$[a-z]+`)

type generator struct{ random *rand.Rand }

func newGenerator(seed uint64) *generator { return &generator{rand.New(rand.NewPCG(seed, 0))} }

// expandSymbols replaces the symbols in text at random. Past depth levels, it takes first productions. $int is an integer from 1 to 20.
func (g *generator) expandSymbols(rules grammar, text string, depth int) string {
	return symbolPattern.ReplaceAllStringFunc(text, func(symbol string) string {
		if symbol == "$int" {
			return strconv.Itoa(1 + g.random.IntN(20))
		}
		productions := rules[symbol[1:]]
		production := productions[g.random.IntN(len(productions))]
		if depth <= 0 && strings.Contains(production, "$") {
			production = productions[0]
		}
		return g.expandSymbols(rules, production, depth-1)
	})
}

// generateLines returns a program that runs prelude and count expansions of line, and returns what they pass to emit.
func (g *generator) generateLines(rules grammar, prelude, line string, count, depth int) string {
	return fmt.Sprintf(`local output = {}
local function emit(...) table.insert(output, table.pack(...)) return ... end
%s
%sreturn output`, g.expandSymbols(rules, prelude, depth), g.expandSymbols(rules, strings.Repeat(line+"\n", count), depth))
}

// Official Luau keeps local variables in registers, and reads some of them after a later operand has assigned them.
// The language does not define that order, so no expression here assigns a variable.
var programGrammar = grammar{
	"variable": {"a", "b", "c", "t.x", "t[1]", "t[2]", "global"},
	"local":    {"a", "b", "c"},
	"operator": {"+", "-", "*", "/", "//", "%"},
	"order":    {"<", "<=", ">", ">=", "==", "~="},
	"number": {
		"$variable", "$variable", "$int", "$int.5", "- $number", "$number $operator $number", "$number $operator $number",
		"($number $operator $number)", "$int ^ 2", "#$string", "(if $boolean then $number else $number)", "($boolean and $number or $number)",
		"math.floor($number)", "math.max($number, $number)", "bit32.bxor($int, $int)", "select('#', $values)", "(emit($number, $any))",
		"(function(a, ...) return $number end)($number, $values)", "object:add($number)", "(object + $number)", "object[$int]", "($number :: number)",
	},
	"string": {
		"s", "'ab'", "''", "($string .. $string)", "($string .. $int)", "`{$number}:{$boolean}`", "tostring($number)",
		"string.sub($string, $int - 10, $int)", "s:upper()", "type($any)", "string.rep($string, 2)",
	},
	"boolean": {
		"a < b", "true", "false", "$number $order $number", "$number $order $number", "$string $order $string", "not ($boolean)",
		"($boolean and $boolean)", "($boolean or $boolean)", "($any) == ($any)",
	},
	"any":    {"nil", "$number", "$string", "$boolean"},
	"values": {"$any", "$any, $values", "...", "emit($values)", "(emit($values))", "table.unpack({$int, $number})", "select(2, 0, $values)"},
	"block":  {"emit(a, b, c)", "$statement", "$statement $statement", "$statement $statement $statement"},
	"jump":   {"", "if $boolean then break end", "if $boolean then continue end"},
	"statement": {
		"emit(a, s);", "emit($values);", "$variable = $number;", "$variable $operator= $number;", "local $local = $number;",
		"a, t.x, b = $number, $number, $number;", "a, b = b, a;", "local a, b = $number, $number, $values;",
		"local x, y, z = $values; emit(z, y, x);", "s = string.sub($string, 1, 20);", "s ..= $int;",
		"if $boolean then $block end", "if $boolean then $block elseif $boolean then $block else $block end", "do $block end",
		"for a = 1, 3 do $jump $block end", "for b = 4, 1, -2 do $block $jump end", "for c, a in {$number, $number} do $jump $block end",
		"for _, b in ipairs({$int, $int}) do $block end", "do local n = 0 while n < 2 do n += 1 $jump $block end end",
		"do local n = 0 repeat n += 1 local done = n > 1 $jump $block until done end",
		"do local function f(b, ...) $block return $values end emit(f($number, $values)) end",
		"table.insert(closures, function(...) $local += 1 return $number end);", "emit({$any, k = $any, $values});",
		"emit(pcall(function(...) $block return ($any) $operator ($any) end));", "emit(pcall(function(...) return ($any) < ($any) end));",
		"emit(pcall(function(...) $block error($string) end));",
		"for b in coroutine.wrap(function(...) coroutine.yield($number) $block coroutine.yield($number) end) do $block end",
	},
}

func (g *generator) generateProgram() string {
	const prelude = `local a, b, c, s, t, closures = $int, $int, $int, "text", {$int, $int, x = $int}, {}
global = $int
local object = setmetatable({add = function(self, n) return n + self[1] end}, {
	__index = function(_, key) return key * 2 end,
	__add = function(_, n) return n - 1 end,
})`
	program := g.generateLines(programGrammar, prelude, "$statement", 20, 5)
	return strings.TrimSuffix(program, "return output") + "for _, f in closures do emit(f(), f()) end emit(a, b, c, s, t) return output"
}

var lengthGrammar = grammar{
	"item":  {"1", "1", "nil"},
	"items": {"$item", "$item, $items", "$item, $item, $items", "$item, $item, $item, $items"},
	"table": {"{}", "{$items}", "{$items}", "table.create($int)", "table.create($int, 1)", "{(function(...) return ... end)($items)}"},
	"change": {
		"t[$int] = 1", "t[$int] = 1", "t[#t // 2 + 1] = nil", "t[#t + 1] = 1", "t[#t + 2] = 1", "table.insert(t, 1)", "table.remove(t)",
		"table.insert(t, 1, 1)", "table.remove(t, 1)", "for i = 1, $int do t[i] = 1 end",
	},
}

// generateLengthProgram makes tables with holes, and emits their lengths. It adds few keys to the hash part,
// where the collisions of official Luau's hash function also affect the length.
func (g *generator) generateLengthProgram() string {
	return g.generateLines(lengthGrammar, "", "do local t = $table emit(#t) $change $change emit(#t) $change $change emit(#t) end", 10, 6)
}

var patternGrammar = grammar{
	"character":  {"a", "a", "b", "1", " ", "(", ")", "A", "-", "."},
	"subject":    {"$character", "$character$subject", "$character$character$subject", "$character$character$character$subject"},
	"class":      {"a", "b", ".", "%a", "%d", "%s", "%W", "%p", "%u", "%(", "[ab]", "[^a]", "[a-b1]", "[%d%s]", "[%-.]"},
	"quantifier": {"", "", "*", "+", "-", "?"},
	"item":       {"$class$quantifier", "$class$quantifier", "$class$quantifier", "($items)", "()", "%b()", "%f[%w]", "(.)%1"},
	"items":      {"$item", "$item$items"},
	"pattern":    {"$items", "$items", "^$items", "$items\\36"},
	"call": {
		"string.find, '$subject', '$pattern'", "string.find, '$subject', '$pattern', $int - 10", "string.match, '$subject', '$pattern'",
		"string.gsub, '$subject', '$pattern', '<%0|%1>'", "string.gsub, '$subject', '$pattern', emit, 2",
		"function() for a, b in string.gmatch('$subject', '$pattern') do emit(a, b) end end",
	},
}

func (g *generator) generatePatternProgram() string {
	return g.generateLines(patternGrammar, "", "emit(pcall($call))", 20, 7)
}

var formatGrammar = grammar{
	"flags":     {"", "", "-", "+", " ", "0", "#", "+0", "-#"},
	"width":     {"", "$int"},
	"precision": {"", ".0", ".$int"},
	"verb":      {"d", "i", "x", "X", "o", "u", "e", "E", "f", "g", "G", "s"},
	"number":    {"0", "$int", "-$int", "$int / $int", "-$int$int / 7", "$int.5e-$int", "$int$int$int$int", "$int.5", "$int.5e$int"},
}

func (g *generator) generateFormatProgram() string {
	return g.generateLines(formatGrammar, "", "emit(string.format('%$flags$width$precision$verb', $number), $number)", 20, 5)
}
