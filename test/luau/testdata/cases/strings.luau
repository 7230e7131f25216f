return ("hello"):sub(2, 4), ("hello"):sub(-3), ("hello"):sub(0), ("hello"):sub(4, 2), ("hello"):sub(-100, 100), ("hello"):sub(6), ("hello"):sub(1.9, 2.9)
--> return "ell", "llo", "hello", "", "hello", "", "he"

return ("abc"):byte(), ("abc"):byte(-1), ("abc"):byte(10), ("abc"):byte(1, -1)
--> return 97, 99, nil, 97, 98, 99

return string.char(), string.char(72, 0, 255)
--> return "", "H\000\255"

return string.char(256)
--> error "case:1: invalid argument #1 to 'char' (invalid value)"

return ("aBé1"):upper(), ("AbÉ1"):lower(), ("abc"):reverse(), ("a\0b"):len(), string.len(123)
--> return "AB\195\1691", "ab\195\1371", "cba", 3, 3

return ("ab"):rep(3), ("ab"):rep(0), ("ab"):rep(-1), (""):rep(1e9)
--> return "ababab", "", "", ""

return string.rep()
--> error "case:1: missing argument #1 to 'rep' (string expected)"

return ("a,b,,c"):split(), ("abc"):split(""), (""):split(), ("a--b"):split("--"), (""):split("")
--> return {"a", "b", "", "c"}, {"a", "b", "c"}, {""}, {"a", "b"}, {}

return ("hello"):find("l"), ("a.b"):find(".", 1, true), ("hello"):find("xyz"), ("hello"):find("l", -2), ("abc"):find("", 10), ("abc"):find("", 4)
--> return 3, 2, nil, 4, nil, 4, 3

return ("key = value"):find("(%w+)%s*=%s*(%w+)")
--> return 1, 11, "key", "value"

return ("2024-01-15"):match("^(%d+)-(%d+)-(%d+)$")
--> return "2024", "01", "15"

return ("  trim  "):match("^%s*(.-)%s*$"), ("abc"):match("()b()"), ("abc"):match("^b"), ("abc"):match(".", -1)
--> return "trim", 2, nil, "c"

return ("f(a(b)c)d"):match("%b()"), ("THE (quick) fox"):find("%f[%a]%l+"), ([[say "hi"]]):match("([\"'])(.-)%1")
--> return "(a(b)c)", 6, """, "hi"

return ("a]b"):match("[]]"), ("a-b"):match("[a-]+"), ("^"):match("[%^]"), ("a$b"):match("a$b"), ("a\0b"):match("%z"), ("b^"):match("b^")
--> return "]", "a-", "^", "a$b", "\000", "b^"

local r = {} for _, class in ("acdglpsuwxACDGLPSUWX"):split("") do local n = 0 for c = 0, 255 do if string.char(c):find("%" .. class) then n += c end end r[class] = n end return r
--> return {["A"] = 27778, ["C"] = 32017, ["D"] = 32115, ["G"] = 25167, ["L"] = 29793, ["P"] = 30554, ["S"] = 32553, ["U"] = 30625, ["W"] = 27253, ["X"] = 31113, ["a"] = 4862, ["c"] = 623, ["d"] = 525, ["g"] = 7473, ["l"] = 2847, ["p"] = 2086, ["s"] = 87, ["u"] = 2015, ["w"] = 5387, ["x"] = 1527}

local r = {} for k, v in ("a=1, b=2"):gmatch("(%w+)=(%w+)") do r[k] = v end return r
--> return {["a"] = "1", ["b"] = "2"}

local r = {} for w in ("a,,b"):gmatch("[^,]*") do table.insert(r, w) end return r
--> return {"a", "", "", "b", ""}

return ("hello world"):gsub("o", "0")
--> return "hell0 w0rld", 2

return ("abc"):gsub("", "-")
--> return "-a-b-c-", 4

return ("abc"):gsub("%w", "%0%%", 2)
--> return "a%b%c", 2

return ("a b"):gsub("(%w) (%w)", "%2 %1")
--> return "b a", 1

return ("$a $b $c"):gsub("%$(%w)", {a = 1, b = false})
--> return "1 $b $c", 3

return ("abc"):gsub("%w", function(c) if c ~= "b" then return c:upper() end end)
--> return "AbC", 3

return ("aaa"):gsub("^a", 5)
--> return "5aa", 1

return ("abc"):gsub("()", "%1")
--> return "1a2b3c4", 4

return ("a"):gsub("a", "%2")
--> error "case:1: invalid capture index"

return ("a"):gsub("a", "%x")
--> error "case:1: invalid use of '%' in replacement string"

return ("a"):gsub("a", true)
--> error "case:1: invalid argument #3 to 'gsub' (string/function/table expected, got boolean)"

return ("a"):gsub("a", {a = {}})
--> error "case:1: invalid replacement value (a table)"

return ("a"):find("[a")
--> error "case:1: malformed pattern (missing ']')"

return ("a"):find("%")
--> error "case:1: malformed pattern (ends with '%')"

return ("a"):find("(a")
--> error "case:1: unfinished capture"

return ("a"):match("a)")
--> error "case:1: invalid pattern capture"

return ("a"):find("%1")
--> error "case:1: invalid capture index %1"

return ("a"):find("%b")
--> error "case:1: malformed pattern (missing arguments to '%b')"

return ("a"):find("%f")
--> error "case:1: missing '[' after '%f' in pattern"

return ("a"):match(("()"):rep(33))
--> error "case:1: too many captures"

return ("a"):rep(300):match(("a?"):rep(300))
--> error "case:1: pattern too complex"

return #("a"):rep(100000):match(".-$")
--> return 100000

return ("%d|%5d|%-5d|%05d|%+d|%.3d|%i"):format(1.9, 2, 3, -4, 5, 6, -7.9)
--> return "1|    2|3    |-0004|+5|006|-7"

return ("%x %X %#x %o %u %c"):format(255, 255, 255, 8, -1, 65)
--> return "ff FF 0xff 10 18446744073709551615 A"

return ("%f %.2f %8.3f %e %g %g %g %G"):format(1.5, 2.675, -1, 12345.678, 1e5, 1e6, 1e-5, 1e-10)
--> return "1.500000 2.67   -1.000 1.234568e+04 100000 1e+06 1e-05 1E-10"

return ("%f %5.1f %E %d"):format(1 / 0, -1 / 0, 1 / 0, 2 ^ 53)
--> return "inf  -inf INF 9007199254740992"

return ("%s|%5s|%-5s|%.2s|%s|%%"):format("a", "é", "c", "xyz", 1.5)
--> return "a|   \195\169|c    |xy|1.5|%"

return ("%q"):format('a"b\\\n\r\0\1')
--> return ""a\"b\\\\010\r\000\001""

return ("%* %* %*"):format(nil, true, 1)
--> return "nil true 1"

return ("%d"):format("x")
--> error "case:1: invalid argument #2 to 'format' (number expected, got string)"

return ("%d %d"):format(1)
--> error "case:1: missing argument #3"

return ("%s"):format({})
--> error "case:1: invalid argument #2 to 'format' (string expected, got table)"

return ("%y"):format(1)
--> error "case:1: invalid option '%y' to 'format'"

return ("%123d"):format(1)
--> error "case:1: invalid format (width or precision too long)"

return ("%5*"):format(1)
--> error "case:1: '%*' does not take a form"

return string.pack("<i2>i2BbI3", 1, 2, 255, -1, 0x010203)
--> return "\001\000\000\002\255\255\001\002\003"

return string.pack("z s1 c4 x", "ab", "cd", "e")
--> return "ab\000\002cde\000\000\000\000"

return string.pack("<!4 b i4 b Xi2 f d", 1, 2, 3, 1.5, -2)
--> return "\001\000\000\000\002\000\000\000\003\000\000\000\000\000\192?\000\000\000\000\000\000\000\192"

return string.unpack("<i2 >I2 z s2 f", string.pack("<i2 >I2 z s2 f", -2, 65535, "a", "bc", 0.5))
--> return -2, 65535, "a", "bc", 0.5, 15

return string.unpack("<i16", string.pack("<i16", -3))
--> return -3, 17

return string.unpack("B", "abc", -1)
--> return 99, 4

return string.packsize("bhlji3Tfdn"), string.packsize("!b d"), string.packsize("c10")
--> return 42, 16, 10

return string.pack("b", 128)
--> error "case:1: invalid argument #2 to 'pack' (integer overflow)"

return string.pack("B", -1)
--> error "case:1: invalid argument #2 to 'pack' (unsigned overflow)"

return string.pack("i17", 1)
--> error "case:1: integral size (17) out of limits [1,16]"

return string.pack("y")
--> error "case:1: invalid format option 'y'"

return string.packsize("s")
--> error "case:1: invalid argument #1 to 'packsize' (variable-length format)"

return string.unpack("i4", "abc")
--> error "case:1: invalid argument #2 to 'unpack' (data string too short)"

return string.unpack("z", "abc")
--> error "case:1: invalid argument #2 to 'unpack' (unfinished string for format 'z')"

return utf8.char(72, 0xE9, 0x20AC, 0x1F600), utf8.charpattern, utf8.char(0xD800)
--> return "H\195\169\226\130\172\240\159\152\128", "[\000-\127\194-\244][\128-\191]*", "\237\160\128"

return utf8.char(-1)
--> error "case:1: invalid argument #1 to 'char' (value out of range)"

return utf8.len("aé€😀"), utf8.len("aé", 3), utf8.len(""), utf8.len("a\xffb")
--> return 4, nil, 0, nil, 2

return utf8.len("\xC0\x80"), utf8.len("\xED\xA0\x80"), utf8.len("\xF4\x90\x80\x80")
--> return nil, nil, nil, 1

return utf8.codepoint("aé€", 1, -1)
--> return 97, 233, 8364

return utf8.codepoint("\xff")
--> error "case:1: invalid UTF-8 code"

return utf8.codepoint("a", 2)
--> error "case:1: invalid argument #3 to 'codepoint' (out of range)"

local r = {} for position, code in utf8.codes("aé€b") do r[position] = code end return r
--> return {97, 233, [4] = 8364, [7] = 98}

for _ in utf8.codes("a\xff") do end
--> error "case:1: invalid UTF-8 code"

return utf8.offset("aé€b", 3), utf8.offset("aé€b", -1), utf8.offset("aé€b", 0, 5), utf8.offset("ab", 3), utf8.offset("ab", 4), utf8.offset("ab", -3)
--> return 4, 7, 4, 3, nil, nil

return utf8.offset("é", 1, 2)
--> error "case:1: initial position is a continuation byte"
