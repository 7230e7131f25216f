package luau

// This file has the global functions that work on tables, metatables and environments.

func baseNext(f *Frame) []Value {
	table, key := f.CheckTable(1), f.Argument(2)
	cursor := 0
	if table.findArraySlot(key) != nil {
		cursor = int(key.number())
	} else if !key.IsNil() {
		f.chargeString(key)
		index := table.findEntry(key)
		if index < 0 {
			panic(f.operationError("invalid key to 'next'"))
		}
		cursor = len(table.array) + index + 1
	}
	key, value, next := table.getNext(cursor)
	if f.ChargeSteps((next - cursor) / 8); key.IsNil() {
		return f.returnValue(Nil)
	}
	return f.Return(key, value)
}

func iterateSequence(f *Frame) []Value {
	table, index := f.CheckTable(1), Integer(f.CheckInt(2)+1)
	if value := table.Get(index); !value.IsNil() {
		return f.Return(index, value)
	}
	return nil
}

func baseRawequal(f *Frame) []Value {
	f.chargeString(f.Argument(1))
	return f.returnBool(RawEqual(f.CheckAny(1), f.CheckAny(2)))
}

func baseRawget(f *Frame) []Value {
	f.chargeString(f.Argument(2))
	return f.returnValue(f.CheckTable(1).Get(f.CheckAny(2)))
}

func baseRawset(f *Frame) []Value {
	f.setRaw(f.CheckTable(1), f.CheckAny(2), f.CheckAny(3))
	return f.Arguments()[:1]
}

func baseRawlen(f *Frame) []Value {
	if table := f.Argument(1).AsTable(); table != nil {
		return f.returnInt(table.Length())
	}
	text, isString := f.Argument(1).AsString()
	f.requireArgument(isString, 1, "table or string expected")
	return f.returnInt(len(text))
}

func baseGetmetatable(f *Frame) []Value {
	metatable := getMetatable(f.CheckAny(1))
	if metatable == nil {
		return f.returnValue(Nil)
	}
	if substitute := metatable.getName(keyMetatable); !substitute.IsNil() {
		return f.returnValue(substitute)
	}
	return f.returnValue(metatable.Value())
}

func hasProtectedMetatable(table *Table) bool {
	return table.metatable != nil && !table.metatable.getName(keyMetatable).IsNil()
}

func baseSetmetatable(f *Frame) []Value {
	table, metatable := f.CheckTable(1), f.Argument(2).AsTable()
	if f.argumentCount < 2 || metatable == nil && !f.Argument(2).IsNil() {
		panic(f.TypeError(2, "nil or table"))
	}
	if hasProtectedMetatable(table) {
		panic(f.Errorf("cannot change a protected metatable"))
	}
	f.requireWritable(table)
	table.metatable = metatable
	return f.Arguments()[:1]
}

// findFunction returns argument 1 if it is a function, or else the function at that stack level.
func (f *Frame) findFunction() *function {
	if fn := f.Argument(1).asFunction(); fn != nil {
		return fn
	}
	level := f.OptionalInt(1, 1)
	f.requireArgument(level >= 0, 1, "level must be non-negative")
	caller := f.getCaller(level)
	f.requireArgument(caller != nil, 1, "invalid level")
	return caller.function
}

func baseGetfenv(f *Frame) []Value {
	if fn := f.findFunction(); fn.prototype != nil {
		return f.returnValue(fn.environment.Value())
	}
	return f.returnValue(f.thread.environment.Value())
}

func baseSetfenv(f *Frame) []Value {
	environment := f.CheckTable(2)
	if level, isNumber := f.Argument(1).AsNumber(); isNumber && level == 0 {
		f.thread.environment = environment
		return nil
	}
	fn := f.findFunction()
	if fn.prototype == nil {
		panic(f.Errorf("'setfenv' cannot change environment of given object"))
	}
	fn.environment = environment
	return f.returnValue(fn.value())
}
