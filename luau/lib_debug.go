package luau

import (
	"strings"
)

func newDebugLibrary() *Table {
	return newLibrary(map[string]GoFunction{"info": debugInfo, "traceback": debugTraceback}, nil)
}

// findInspectedFrame returns the top frame of the thread in argument 1, or else f, and the position of the next argument.
func (f *Frame) findInspectedFrame() (top *Frame, position int) {
	if t := f.Argument(1).AsThread(); t != nil {
		return t.top, 2
	}
	return f, 1
}

func debugTraceback(f *Frame) []Value {
	top, position := f.findInspectedFrame()
	level := 0
	if top == f {
		level = 1
	}
	level = f.OptionalInt(position+1, level)
	f.requireArgument(level >= 0, position+1, "level can't be negative")

	f.startText()
	if !f.Argument(position).IsNil() {
		f.writeText(f.CheckString(position))
		f.writeByte('\n')
	}
	for frame := top.getCaller(level); frame != nil; frame = frame.getCaller(1) {
		if f.ChargeSteps(10); frame.function.prototype != nil {
			f.writeText(frame.describe().String())
			f.writeByte('\n')
		}
	}
	return f.returnText()
}

func debugInfo(f *Frame) []Value {
	top, position := f.findInspectedFrame()
	var frame *Frame
	fn := f.Argument(1).asFunction()
	if fn == nil {
		level, isNumber := f.toNumber(f.Argument(position))
		f.requireArgument(isNumber, position, "function or level expected")
		f.requireArgument(level >= 0, position, "level can't be negative")
		if frame = top.getCaller(toInt(level)); frame != nil {
			fn = frame.function
		}
	}
	options := f.CheckString(position + 1)
	if fn == nil {
		return nil
	}

	script, line, parameterCount, isVariadic := "[C]", -1, 0, true
	var name string
	if prototype := fn.prototype; prototype == nil {
		name = fn.native.name
	} else {
		script, line, name = prototype.chunk.name, int(prototype.line), prototype.name
		parameterCount, isVariadic = prototype.parameterCount, prototype.isVariadic
		if frame != nil {
			line = int(frame.line)
		}
	}
	var results []Value
	for i := range len(options) {
		f.requireArgument(strings.IndexByte(options, options[i]) == i, position+1, "duplicate option")
		switch options[i] {
		case 's':
			results = append(results, String(script))
		case 'l':
			results = append(results, Integer(line))
		case 'n':
			results = append(results, String(name))
		case 'f':
			results = append(results, fn.value())
		case 'a':
			results = append(results, Integer(parameterCount), Boolean(isVariadic))
		default:
			panic(f.ArgumentError(position+1, "invalid option"))
		}
	}
	return results
}
