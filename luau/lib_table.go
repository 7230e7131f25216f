package luau

import "math"

const maxUnpackCount = 8000

func newTableLibrary() *Table {
	return newLibrary(map[string]GoFunction{
		"clear":    tableClear,
		"clone":    tableClone,
		"concat":   tableConcat,
		"create":   tableCreate,
		"find":     tableFind,
		"foreach":  tableForeach,
		"foreachi": tableForeachi,
		"freeze":   tableFreeze,
		"getn":     func(f *Frame) []Value { return f.returnInt(f.CheckTable(1).Length()) },
		"insert":   tableInsert,
		"isfrozen": func(f *Frame) []Value { return f.returnBool(f.CheckTable(1).isFrozen) },
		"maxn":     tableMaxn,
		"move":     tableMove,
		"pack":     tablePack,
		"remove":   tableRemove,
		"sort":     tableSort,
		"unpack":   tableUnpack,
	}, nil)
}

func tableClear(f *Frame) []Value {
	table := f.CheckTable(1)
	f.requireWritable(table)
	f.chargeScan(table.getSizeBytes())
	clear(table.array)
	clear(table.entries)
	table.entryCount, table.lengthHint = 0, 0
	return nil
}

func tableClone(f *Frame) []Value {
	table := f.CheckTable(1)
	f.requireArgument(!hasProtectedMetatable(table), 1, "table has a protected metatable")
	f.ChargeMemory(table.getSizeBytes())
	return f.returnValue(table.Clone().Value())
}

func tableFreeze(f *Frame) []Value {
	table := f.CheckTable(1)
	f.requireArgument(!table.isFrozen, 1, "table is already frozen")
	f.requireArgument(!hasProtectedMetatable(table), 1, "table has a protected metatable")
	table.isFrozen = true
	return f.Arguments()[:1]
}

func tableCreate(f *Frame) []Value {
	size := f.CheckInt(1)
	f.requireArgument(size >= 0, 1, "size out of range")
	table := f.newTable(size, 0)
	if value := f.Argument(2); !value.IsNil() {
		for i := range table.array {
			table.array[i].store(value)
		}
	}
	return f.returnValue(table.Value())
}

func tableConcat(f *Frame) []Value {
	table, separator := f.CheckTable(1), f.OptionalString(2, "")
	first, last := f.OptionalInt(3, 1), f.OptionalInt(4, table.Length())
	f.startText()
	for i := first; i <= last; i++ {
		value := table.getElement(i)
		if !isConcatenable(value) {
			panic(f.Errorf("invalid value (%s) at index %d in table for 'concat'", value.TypeName(), i))
		}
		f.ChargeSteps(1)
		if f.writeValue(value); i < last {
			f.writeText(separator)
		}
	}
	return f.returnText()
}

func tableFind(f *Frame) []Value {
	table, needle, index := f.CheckTable(1), f.CheckAny(2), f.OptionalInt(3, 1)
	f.requireArgument(index >= 1, 3, "index out of range")
	for ; index <= math.MaxInt32; index++ {
		value := table.getElement(index)
		if value.IsNil() {
			break
		}
		if f.ChargeSteps(1); f.isEqual(needle, value) {
			return f.returnInt(index)
		}
	}
	return f.returnValue(Nil)
}

func tableForeach(f *Frame) []Value {
	table, visit := f.CheckTable(1), f.CheckType(2, TypeFunction)
	f.chargeScan(table.getSizeBytes())
	for key, value := range table.All() {
		f.ChargeSteps(1)
		if result := f.callMetamethod(visit, key, value); !result.IsNil() {
			return f.returnValue(result)
		}
	}
	return nil
}

func tableForeachi(f *Frame) []Value {
	table, visit := f.CheckTable(1), f.CheckType(2, TypeFunction)
	for i := range table.Length() {
		f.ChargeSteps(1)
		if result := f.callMetamethod(visit, Integer(i+1), table.getElement(i+1)); !result.IsNil() {
			return f.returnValue(result)
		}
	}
	return nil
}

func tableMaxn(f *Frame) []Value {
	table, maximum := f.CheckTable(1), 0.0
	f.ChargeSteps(len(table.array) + len(table.entries))
	for key := range table.All() {
		if key.isNumber() {
			maximum = max(maximum, key.number())
		}
	}
	return f.returnNumber(maximum)
}

var keyN = internName("n")

func tablePack(f *Frame) []Value {
	table := f.newTable(f.argumentCount, 1)
	copy(table.array, f.Arguments())
	table.appendEntry(keyN, Integer(f.argumentCount))
	return f.returnValue(table.Value())
}

func tableUnpack(f *Frame) []Value {
	table := f.CheckTable(1)
	first, last := f.OptionalInt(2, 1), f.OptionalInt(3, table.Length())
	if last-first+1 >= maxUnpackCount {
		panic(f.Errorf("too many results to unpack"))
	}
	results := f.reserveResults(max(0, last-first+1))
	for i := range results {
		results[i] = table.getElement(first + i)
	}
	return results
}
