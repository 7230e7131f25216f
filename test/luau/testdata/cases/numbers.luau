return math.floor(-1.5), math.ceil(-0.5), math.round(2.5), math.round(-2.5), math.round(0.49999999999999994), math.abs(-0), math.floor("3.7")
--> return -2, -0, 3, -3, 0, 0, 3

return math.min(3, 1, 2), math.max(3, 1, 5), math.max(0 / 0, 1), math.max(1, 0 / 0), math.clamp(5, 1, 3), math.sign(-2), math.sign(0 / 0)
--> return 1, 5, nan, 1, 3, -1, 0

return math.max()
--> error "case:1: missing argument #1 to 'max' (number expected)"

return math.floor({})
--> error "case:1: invalid argument #1 to 'floor' (number expected, got table)"

return math.clamp(1, 2, 1)
--> error "case:1: invalid argument #3 to 'clamp' (max must be greater than or equal to min)"

return math.fmod(-7, 3), math.fmod(1, 0), {math.modf(-3.25)}, {math.modf(1 / 0)}, {math.frexp(10)}, math.ldexp(3, 4)
--> return -1, nan, {-3, -0.25}, {inf, 0}, {0.625, 4}, 48

return math.sqrt(2), math.pow(2, 8), math.exp(0), math.log(1), math.log(8, 2), math.log(1000, 10), math.log10(1e15), math.log10(0.001), math.log(0)
--> return 1.4142135623730951, 256, 1, 0, 3, 3, 15, -3, -inf

local r = {} for _, name in {"sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "log", "log10"} do r[name] = ("%.14g"):format(math[name](0.7)) end return r
--> return {["acos"] = "0.79539883018414", ["asin"] = "0.77539749661075", ["atan"] = "0.61072596438921", ["cos"] = "0.76484218728449", ["cosh"] = "1.2551690056309", ["exp"] = "2.0137527074705", ["log"] = "-0.35667494393873", ["log10"] = "-0.15490195998574", ["sin"] = "0.64421768723769", ["sinh"] = "0.75858370183953", ["tan"] = "0.84228838046308", ["tanh"] = "0.60436777711716"}

return math.atan2(1, -1), math.deg(math.pi), math.rad(90), math.deg(1), math.rad(33)
--> return 2.356194490192345, 180, 1.5707963267948966, 57.29577951308232, 0.5759586531581288

return math.pi, math.huge, math.e, math.phi, math.sqrt2, math.tau, math.nan
--> return 3.141592653589793, inf, 2.718281828459045, 1.618033988749895, 1.4142135623730951, 6.283185307179586, nan

return math.isnan(0 / 0), math.isinf(-1 / 0), math.isfinite(1), math.isfinite(0 / 0)
--> return true, true, true, false

return math.lerp(1, 3, 0.25), math.lerp(0.1, 0.7, 1), math.map(5, 0, 10, 100, 200)
--> return 1.5, 0.7, 150

math.randomseed(42) return math.random(), math.random(100), math.random(-5, 5), math.random(1, 1)
--> return 0.22072993115387124, 5, 5, 1

math.randomseed(-7) return math.random(1e9)
--> return 955689011

return math.random(0)
--> error "case:1: invalid argument #1 to 'random' (interval is empty)"

return math.random(2, 1)
--> error "case:1: invalid argument #2 to 'random' (interval is empty)"

return math.random(1, 2, 3)
--> error "case:1: wrong number of arguments"

return math.noise(0.5), math.noise(0.5, 0.3, 0.2), math.noise(-17.25, 300.1, 4.9), math.noise(1, 2, 3)
--> return 0, -0.13178129494190216, -0.1965009570121765, 0

local sum = 0 for i = 1, 2000 do sum += math.noise(i * 0.37, i * -1.13, i * 0.071) end return sum
--> return 0.013247743798274314

return bit32.band(0xFF, 0x0F, 3), bit32.bor(1, 2, 4), bit32.bxor(5, 1), bit32.bnot(0), bit32.band(), bit32.btest(1, 2), bit32.band(-1), bit32.bor(2 ^ 32 + 5.9)
--> return 3, 7, 4, 4294967295, 4294967295, false, 4294967295, 5

return bit32.lshift(1, 31), bit32.lshift(1, 32), bit32.lshift(8, -2), bit32.rshift(-1, 28), bit32.arshift(-16, 2), bit32.arshift(-1, 40), bit32.arshift(1, -3)
--> return 2147483648, 0, 2, 15, 4294967292, 4294967295, 8

return bit32.lrotate(0x80000001, 1), bit32.rrotate(1, 33), bit32.byteswap(0x01020304), bit32.countlz(1), bit32.countrz(0)
--> return 3, 2147483648, 67305985, 31, 32

return bit32.extract(0xABCD, 4, 8), bit32.extract(-1, 0, 32), bit32.replace(0, 0xFFF, 4, 8), bit32.replace(-1, 0, 31)
--> return 188, 4294967295, 4080, 2147483647

return bit32.extract(1, 30, 5)
--> error "case:1: trying to access non-existent bits"

return bit32.extract(1, -1)
--> error "case:1: invalid argument #2 to 'extract' (field cannot be negative)"

return bit32.replace(1, 1, 0, 0)
--> error "case:1: invalid argument #4 to 'replace' (width must be positive)"

local b = buffer.create(8) buffer.writei16(b, 0, -2) buffer.writeu8(b, 2, 300) buffer.writeu32(b, 4, -1) return buffer.tostring(b), buffer.readu16(b, 0), buffer.readi8(b, 0), buffer.readi32(b, 4), buffer.len(b)
--> return "\254\255,\000\255\255\255\255", 65534, -2, -1, 8

local b = buffer.create(12) buffer.writef32(b, 0, 0.1) buffer.writef64(b, 4, 0.1) return buffer.readf32(b, 0), buffer.readf64(b, 4), buffer.readu32(b, 0)
--> return 0.10000000149011612, 0.1, 1036831949

local b = buffer.fromstring("abcdef") buffer.copy(b, 1, b, 0, 3) buffer.fill(b, 4, 33) buffer.writestring(b, 0, "XYZ", 1) return buffer.readstring(b, 0, 6)
--> return "Xabc!!"

local b = buffer.create(6) buffer.writebits(b, 5, 32, 0xDEADBEEF) return buffer.tostring(b), buffer.readbits(b, 9, 8), buffer.readbits(b, 48, 0)
--> return "\224\221\183\213\027\000", 238, 0

return buffer.readu32(buffer.create(4), 1)
--> error "case:1: buffer access out of bounds"

return buffer.writeu8(buffer.create(4), -1, 0)
--> error "case:1: buffer access out of bounds"

return buffer.create(-1)
--> error "case:1: invalid argument #1 to 'create' (size)"

return buffer.len("text")
--> error "case:1: invalid argument #1 to 'len' (buffer expected, got string)"

return buffer.readbits(buffer.create(8), 0, 33)
--> error "case:1: bit count is out of range of [0; 32]"

local v = vector.create(1, 2, 3) return v.x, v.Y, v.z, v + v, v - vector.one, v * 2, 2 * v, v / 2, 6 / v, v * v, v // 2, -v
--> return 1, 2, 3, vector(2, 4, 6), vector(0, 1, 2), vector(2, 4, 6), vector(2, 4, 6), vector(0.5, 1, 1.5), vector(6, 3, 2), vector(1, 4, 9), vector(0, 1, 1), vector(-1, -2, -3)

return vector.create(0.1, 1e20, 1 / 3), vector.create(1, 2), vector.create(1, 2, 3) == vector.create(1, 2, 3)
--> return vector(0.10000000149011612, 100000002004087730000, 0.3333333432674408), vector(1, 2, 0), true

local t = {[vector.create(1, 2, 0)] = "found"} return t[vector.create(1, 2, -0)]
--> return "found"

local a, b = vector.create(1, 2, 2), vector.create(0, -1, 4) return vector.magnitude(a), vector.normalize(a), vector.dot(a, b), vector.cross(a, b), ("%.6f"):format(vector.angle(a, b, -vector.one))
--> return 3, vector(0.3333333432674408, 0.6666666865348816, 0.6666666865348816), 6, vector(10, -4, -1), "-1.064352"

local v = vector.create(-1.5, 0, 2.5) return vector.floor(v), vector.ceil(v), vector.abs(v), vector.sign(v), vector.min(v, vector.one), vector.max(v, vector.zero), vector.clamp(v, vector.zero, vector.one), vector.lerp(v, vector.one, 0.5)
--> return vector(-2, 0, 2), vector(-1, 0, 3), vector(1.5, 0, 2.5), vector(-1, 0, 1), vector(-1.5, 0, 1), vector(0, 0, 2.5), vector(0, 0, 1), vector(-0.25, 0.5, 1.75)

return vector.one + 1
--> error "case:1: attempt to perform arithmetic (add) on vector and number"

return vector.one.w
--> error "case:1: attempt to index vector with 'w'"

local v = vector.one v.x = 2
--> error "case:1: attempt to index vector with 'x'"

return {[vector.create(0 / 0, 0, 0)] = 1}
--> error "case:1: table index contains NaN"

return vector.clamp(vector.one, vector.one, vector.zero)
--> error "case:1: invalid argument #3 to 'clamp' (max.x must be greater than or equal to min.x)"

return os.time({year = 2020, month = 2, day = 29}), os.time({year = 2020, month = 14, day = 0, hour = 1, min = 2, sec = 3}), os.time({year = 1960, month = 1, day = 1})
--> return 1582977600, 1612054923, nil

return os.time({year = 2020})
--> error "case:1: field 'day' missing in date table"

return os.date("!*t", 1700000000)
--> return {["day"] = 14, ["hour"] = 22, ["isdst"] = false, ["min"] = 13, ["month"] = 11, ["sec"] = 20, ["wday"] = 3, ["yday"] = 318, ["year"] = 2023}

return os.date("!%a %A %b %B %c|%d %H %I %j %m %M %p %S %U %w %W %x %X %y %Y %z %%", 1704585600)
--> return "Sun Sunday Jan January Sun Jan  7 00:00:00 2024|07 00 12 007 01 00 AM 00 01 0 01 01/07/24 00:00:00 24 2024 +0000 %"

return os.date("%Y-%m-%dT%H:%M:%SZ", 86399), os.date("!%Y", -1), os.difftime(10, 4), type(os.clock())
--> return "1970-01-01T23:59:59Z", "1969", 6, "number"

return os.date("%Q")
--> error "case:1: invalid argument #1 to 'date' (invalid conversion specifier)"
