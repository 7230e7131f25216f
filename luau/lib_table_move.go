package luau

import "math"

func tableInsert(f *Frame) []Value {
	table := f.CheckTable(1)
	length := table.Length()
	index := length + 1
	if f.argumentCount == 3 {
		if index = f.CheckInt(2); index >= 1 && index <= length {
			f.moveElements(table, index, length-index+1, table, index+1)
		}
	} else if f.argumentCount != 2 {
		panic(f.Errorf("wrong number of arguments to 'insert'"))
	}
	if value := f.Argument(f.argumentCount); index >= 1 && index <= len(table.array) && !table.isFrozen {
		table.array[index-1].store(value)
	} else {
		f.setRaw(table, Integer(index), value)
	}
	return nil
}

func tableRemove(f *Frame) []Value {
	table := f.CheckTable(1)
	length := table.Length()
	index := f.OptionalInt(2, length)
	if index < 1 || index > length {
		return nil
	}
	removed := table.getElement(index)
	f.moveElements(table, index+1, length-index, table, index)
	f.setRaw(table, Integer(length), Nil)
	return f.returnValue(removed)
}

func tableMove(f *Frame) []Value {
	source, first, last, target := f.CheckTable(1), f.CheckInt(2), f.CheckInt(3), f.CheckInt(4)
	destination := source
	if !f.Argument(5).IsNil() {
		destination = f.CheckTable(5)
	}
	if count := last - first + 1; count > 0 {
		f.requireArgument(count <= math.MaxInt32, 3, "too many elements to move")
		f.requireArgument(target+count-1 <= math.MaxInt32, 4, "destination wrap around")
		f.requireWritable(destination)
		if target >= 1 && target <= len(destination.array)+1 {
			if target+count-1 > maxArraySize {
				panic(f.operationError("table overflow"))
			}
			destination.growArray(f, target+count-1)
		}
		f.moveElements(source, first, count, destination, target)
	}
	return f.returnValue(destination.Value())
}

// moveElements copies count elements from source[first] to destination[target]. The ranges may overlap.
func (f *Frame) moveElements(source *Table, first, count int, destination *Table, target int) {
	f.requireWritable(destination)
	if first >= 1 && first-1+count <= len(source.array) && target >= 1 && target-1+count <= len(destination.array) {
		f.chargeScan(count * valueBytes / 4)
		copy(destination.array[target-1:], source.array[first-1:][:count])
		return
	}
	if capacity := len(source.array) + len(source.entries) + len(destination.array) + len(destination.entries); count > 2*capacity+64 {
		f.ChargeSteps(capacity)
		f.moveSparseElements(source.Clone(), first, count, destination, target)
		return
	}
	f.ChargeSteps(count)
	for i := range count {
		if source == destination && target > first {
			i = count - 1 - i
		}
		f.setRaw(destination, Integer(target+i), source.getElement(first+i))
	}
}

// moveSparseElements is moveElements for two different tables that are much smaller than count.
func (f *Frame) moveSparseElements(source *Table, first, count int, destination *Table, target int) {
	isInRange := func(key Value, start int) bool {
		n, isNumber := key.AsNumber()
		return isNumber && n == math.Trunc(n) && n >= float64(start) && n < float64(start+count)
	}
	for key := range destination.All() {
		if isInRange(key, target) {
			destination.Set(key, Nil)
		}
	}
	for key, value := range source.All() {
		if isInRange(key, first) {
			f.setRaw(destination, Number(key.number()+float64(target-first)), value)
		}
	}
}
