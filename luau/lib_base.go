package luau

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Generic for loops recognize these two, and iterate without calling them.
var (
	nextFunction   = NewFunction("next", baseNext)
	ipairsIterator = NewFunction("", iterateSequence)
)

func newBaseLibrary() *Table {
	return newLibrary(map[string]GoFunction{
		"assert":       baseAssert,
		"error":        baseError,
		"gcinfo":       func(f *Frame) []Value { return f.returnInt(f.vm.MemoryBytes() / 1024) },
		"getfenv":      baseGetfenv,
		"getmetatable": baseGetmetatable,
		"ipairs":       func(f *Frame) []Value { return f.Return(ipairsIterator, f.CheckType(1, TypeTable), Number(0)) },
		"newproxy":     baseNewproxy,
		"pairs":        func(f *Frame) []Value { return f.Return(nextFunction, f.CheckType(1, TypeTable), Nil) },
		"pcall":        basePcall,
		"print":        basePrint,
		"rawequal":     baseRawequal,
		"rawget":       baseRawget,
		"rawlen":       baseRawlen,
		"rawset":       baseRawset,
		"select":       baseSelect,
		"setfenv":      baseSetfenv,
		"setmetatable": baseSetmetatable,
		"tonumber":     baseTonumber,
		"tostring":     baseTostring,
		"type":         func(f *Frame) []Value { return f.returnValue(typeNameValues[f.CheckAny(1).Type()]) },
		"typeof":       baseTypeof,
		"unpack":       tableUnpack,
		"xpcall":       baseXpcall,
	}, map[string]Value{"next": nextFunction, "_VERSION": String("Luau")})
}

var typeNameValues = func() (values [len(typeNames)]Value) {
	for i, name := range typeNames {
		values[i] = internName(name)
	}
	return values
}()

func baseTypeof(f *Frame) []Value {
	v := f.CheckAny(1)
	if v.isObject(TypeUserdata) {
		return f.returnValue(String(v.TypeName()))
	}
	return f.returnValue(typeNameValues[v.Type()])
}

func baseAssert(f *Frame) []Value {
	if !f.CheckAny(1).IsTruthy() {
		panic(f.Errorf("%s", f.OptionalString(2, "assertion failed!")))
	}
	return f.Arguments()
}

func baseError(f *Frame) []Value {
	value, level := f.Argument(1), f.OptionalInt(2, 1)
	if text, ok := toText(value); ok && level > 0 {
		value = f.newString(f.getCaller(level).formatLocation() + text)
	}
	panic(f.NewError(value))
}

func basePcall(f *Frame) []Value {
	results, err := f.ProtectedCall(f.CheckAny(1), f.Arguments()[1:]...)
	if err != nil {
		return f.Return(Boolean(false), err.Value)
	}
	return f.joinResults([]Value{Boolean(true)}, results)
}

func baseXpcall(f *Frame) []Value {
	handler := f.CheckType(2, TypeFunction)
	results, err := f.callCatching(f.Argument(1), f.Arguments()[2:])
	if err == nil {
		return f.joinResults([]Value{Boolean(true)}, results)
	}
	// The frames of the failed call are intact. The handler runs above them, so debug.traceback sees them.
	f.thread.callbackDepth++
	results, err = f.thread.top.callCatching(handler, []Value{err.Value})
	f.thread.callbackDepth--
	if err != nil {
		return f.Return(Boolean(false), String("error in error handling"))
	}
	return f.Return(Boolean(false), getOrNil(results, 0))
}

func basePrint(f *Frame) []Value {
	f.startText()
	for i, v := range f.Arguments() {
		if i > 0 {
			f.writeByte('\t')
		}
		f.writeText(f.ToString(v))
	}
	const printSteps = 100 // An endless loop of prints ends after a million lines.
	f.ChargeSteps(printSteps)
	if line := f.finishText(); f.vm.options.Print != nil {
		f.vm.options.Print(f, line.text())
	}
	return nil
}

func baseTostring(f *Frame) []Value {
	if v := f.CheckAny(1); !v.isString() {
		return f.returnValue(f.newString(f.ToString(v)))
	}
	return f.Arguments()[:1]
}

func baseTonumber(f *Frame) []Value {
	base := f.OptionalInt(2, 10)
	if base == 10 {
		if n, ok := f.toNumber(f.CheckAny(1)); ok {
			return f.returnNumber(n)
		}
		return f.returnValue(Nil)
	}
	text := f.CheckString(1)
	f.requireArgument(base >= 2 && base <= 36, 2, "base out of range")
	f.ChargeSteps(len(text))

	// The rules are those of C's strtoull, where a negative number wraps around.
	text, isNegative := strings.CutPrefix(strings.ToLower(strings.Trim(text, whitespace)), "-")
	if !isNegative {
		text = strings.TrimPrefix(text, "+")
	}
	if base == 16 {
		text = strings.TrimPrefix(text, "0x")
	}
	n, err := strconv.ParseUint(text, base, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return f.returnValue(Nil)
	case err != nil:
		n = math.MaxUint64
	case isNegative:
		n = -n
	}
	return f.returnNumber(float64(n))
}

func baseSelect(f *Frame) []Value {
	if selector, _ := f.Argument(1).AsString(); strings.HasPrefix(selector, "#") {
		return f.returnInt(f.argumentCount - 1)
	}
	index := f.CheckInt(1)
	if index < 0 {
		index += f.argumentCount
	}
	f.requireArgument(index >= 1, 1, "index out of range")
	return f.Arguments()[min(index, f.argumentCount):]
}

func baseNewproxy(f *Frame) []Value {
	if t := f.Argument(1).Type(); t != TypeNil && t != TypeBoolean {
		panic(f.TypeError(1, "nil or boolean"))
	}
	f.ChargeMemory(objectBytes)
	proxy := NewUserdata("userdata", nil, nil)
	if f.Argument(1).IsTruthy() {
		proxy.metatable = f.newTable(0, 0)
	}
	return f.returnValue(proxy.Value())
}
