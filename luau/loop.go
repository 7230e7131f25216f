package luau

import "unsafe"

// counter is the four registers of a numeric for.
type counter struct{ index, limit, step, variable Value }

func (f *Frame) getCounter(firstRegister int) *counter {
	return (*counter)(unsafe.Pointer(f.getRegister(firstRegister)))
}

// start converts the bounds to numbers, and reports whether the loop has a first iteration.
func (c *counter) start(f *Frame) bool {
	if !c.index.isNumber() || !c.limit.isNumber() || !c.step.isNumber() {
		c.index, c.limit, c.step = f.checkBound(c.index, "initial value"), f.checkBound(c.limit, "limit"), f.checkBound(c.step, "step")
	}
	c.variable.store(c.index)
	return c.includes(c.index.number())
}

func (c *counter) includes(index float64) bool {
	if c.step.number() > 0 {
		return index <= c.limit.number()
	}
	return c.limit.number() <= index
}

func (f *Frame) checkBound(v Value, name string) Value {
	n, ok := f.toNumber(v)
	if !ok {
		panic(f.operationError("invalid 'for' %s (number expected, got %s)", name, v.TypeName()))
	}
	return Number(n)
}

// genericLoop is a compiled `for ... in`. Its registers start with an iteration.
type genericLoop struct {
	first, variableCount int
	line                 int32
}

// iteration is the registers of a generic for, up to its second variable. A loop over a table calls no function: its iterator
// is one of the two markers below, its state is the table, and its control is a cursor for Table.getNext.
type iteration struct{ iterator, state, control, key, value Value }

var pairsTag, ipairsTag byte

func (loop *genericLoop) getIteration(f *Frame) *iteration {
	return (*iteration)(unsafe.Pointer(f.getRegister(loop.first)))
}

// iterateTable makes the loop visit table as pairs or ipairs would, according to tag.
func (it *iteration) iterateTable(table Value, tag *byte) {
	it.iterator, it.state, it.control = Value{unsafe.Pointer(tag), uint64(TypeBoolean)}, table, Number(0)
}

// start prepares the iteration, whose first three registers hold the values after `in`. It is an expression without a result.
func (loop *genericLoop) start(f *Frame) Value {
	f.line = loop.line
	it := loop.getIteration(f)
	if subject := it.iterator; !subject.isObject(TypeFunction) {
		switch handler := getMetamethod(subject, keyIter); {
		case !handler.IsNil():
			results := f.CallWithoutYield(handler, subject)
			it.iterator, it.state, it.control = getOrNil(results, 0), getOrNil(results, 1), getOrNil(results, 2)
		case !getMetamethod(subject, keyCall).IsNil():
		case subject.isObject(TypeTable):
			it.iterateTable(subject, &pairsTag)
		default:
			panic(f.operationError("attempt to iterate over a %s value", subject.TypeName()))
		}
	}
	switch {
	case !it.state.isObject(TypeTable):
	case it.iterator == nextFunction && it.control.IsNil():
		it.iterateTable(it.state, &pairsTag)
	case it.iterator == ipairsIterator && it.control == Number(0):
		it.iterateTable(it.state, &ipairsTag)
	}
	return Nil
}

// advance sets the loop's variables for the next iteration, and reports whether there is one.
func (loop *genericLoop) advance(f *Frame) bool {
	it := loop.getIteration(f)
	isSequence := it.iterator.pointer == unsafe.Pointer(&ipairsTag)
	if !isSequence && it.iterator.pointer != unsafe.Pointer(&pairsTag) {
		return loop.callIterator(f, it)
	}
	// The cursor is kept in the bits of a number, as an integer.
	switch table, cursor := it.state.table(), it.control.bits; {
	case cursor < uint64(len(table.array)) && !table.array[cursor].IsNil():
		it.key.store(Integer(int(cursor + 1)))
		it.value.store(table.array[cursor])
		it.control.bits++
	case isSequence:
		return false
	default:
		key, value, next := table.getNext(int(cursor))
		if f.vm.stepsLeft -= (next - int(cursor)) / 8; key.IsNil() {
			return false
		}
		it.key, it.value, it.control.bits = key, value, uint64(next)
	}
	for i := 2; i < loop.variableCount; i++ {
		f.registers[loop.first+3+i] = Value{}
	}
	return true
}

func (loop *genericLoop) callIterator(f *Frame, it *iteration) bool {
	f.position = position{line: loop.line}
	results := f.call(it.iterator, f.registers[loop.first+1:][:2], nil)
	if it.control = getOrNil(results, 0); it.control.IsNil() {
		return false
	}
	for i := range loop.variableCount {
		f.registers[loop.first+3+i].store(getOrNil(results, i))
	}
	return true
}
