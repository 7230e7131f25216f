package luau

// In this file, position counts arguments from 1, as error messages do.

// Arguments returns the arguments of a GoFunction. The slice is valid until the function returns.
func (f *Frame) Arguments() []Value { return f.registers[:f.argumentCount] }

// Argument returns the argument at position, or nil if there is none.
func (f *Frame) Argument(position int) Value {
	if position > f.argumentCount {
		return Value{}
	}
	return f.registers[position-1]
}

// ArgumentError returns the error for an invalid argument at position.
func (f *Frame) ArgumentError(position int, problem string) *Error {
	return f.Errorf("invalid argument #%d to '%s' (%s)", position, f.function.native.name, problem)
}

// TypeError returns the error for an argument at position that is missing or not of the type expected.
func (f *Frame) TypeError(position int, expected string) *Error {
	if position > f.argumentCount {
		return f.Errorf("missing argument #%d to '%s' (%s expected)", position, f.function.native.name, expected)
	}
	return f.ArgumentError(position, expected+" expected, got "+f.Argument(position).TypeName())
}

func (f *Frame) requireArgument(isValid bool, position int, problem string) {
	if !isValid {
		panic(f.ArgumentError(position, problem))
	}
}

// CheckAny returns the argument at position. It raises an error if there is none.
func (f *Frame) CheckAny(position int) Value {
	if position > f.argumentCount {
		panic(f.Errorf("missing argument #%d", position))
	}
	return f.registers[position-1]
}

// CheckType returns the argument at position. It raises an error unless that has the type expected.
func (f *Frame) CheckType(position int, expected Type) Value {
	v := f.Argument(position)
	if v.Type() != expected {
		panic(f.TypeError(position, expected.String()))
	}
	return v
}

// CheckTable returns the argument at position. It raises an error unless that is a table.
func (f *Frame) CheckTable(position int) *Table { return f.CheckType(position, TypeTable).table() }

// CheckNumber returns the argument at position. It raises an error unless that is a number or a string that holds one.
func (f *Frame) CheckNumber(position int) float64 {
	v := f.Argument(position)
	if v.isNumber() {
		return v.number()
	}
	n, ok := f.toNumber(v)
	if !ok {
		panic(f.TypeError(position, "number"))
	}
	return n
}

// CheckInt is CheckNumber, truncated and saturated to 32 bits.
func (f *Frame) CheckInt(position int) int {
	if v := f.Argument(position); v.isNumber() {
		return toInt(v.number())
	}
	return toInt(f.CheckNumber(position))
}

// CheckString returns the argument at position. It raises an error unless that is a string or a number.
func (f *Frame) CheckString(position int) string {
	v := f.Argument(position)
	if v.isString() {
		return v.text()
	}
	if !v.isNumber() {
		panic(f.TypeError(position, "string"))
	}
	return formatNumber(v.number())
}

// OptionalNumber is CheckNumber, except that it returns defaultValue for a nil or missing argument.
func (f *Frame) OptionalNumber(position int, defaultValue float64) float64 {
	if f.Argument(position).IsNil() {
		return defaultValue
	}
	return f.CheckNumber(position)
}

// OptionalInt is CheckInt, except that it returns defaultValue for a nil or missing argument.
func (f *Frame) OptionalInt(position, defaultValue int) int {
	if v := f.Argument(position); v.isNumber() {
		return toInt(v.number())
	} else if v.IsNil() {
		return defaultValue
	}
	return f.CheckInt(position)
}

// OptionalString is CheckString, except that it returns defaultValue for a nil or missing argument.
func (f *Frame) OptionalString(position int, defaultValue string) string {
	if f.Argument(position).IsNil() {
		return defaultValue
	}
	return f.CheckString(position)
}
