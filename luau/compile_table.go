package luau

import "github.com/playshard/playshard/luau/internal/syntax"

// tableField is a compiled item of a table constructor.
type tableField struct {
	key, value operand
	listIndex  int // The key of a list item, or 0.
	line       int32
}

func (c *compiler) compileTable(node *syntax.Table) expression {
	if shape := c.buildRecordShape(node); shape != nil {
		return c.compileRecord(node, shape)
	}
	register, line := c.allocateRegisters(1), getLine(node) // The register lets the tracer see the table.
	arraySize, hashSize := chooseConstructorSizes(node)
	var fields []tableField
	var rest expression
	listCount := 0
	for i, field := range node.Fields {
		switch {
		case field.Key != nil:
			nextRegister := c.nextRegister
			key, value := c.compileOperandPair(field.Key, field.Value)
			fields, c.nextRegister = append(fields, tableField{key: key, value: value, line: getLine(field.Key)}), nextRegister
		case i == len(node.Fields)-1 && syntax.EndsInMultipleValues([]syntax.Expression{field.Value}):
			rest = c.compileMultipleValues(field.Value)
			if _, isVararg := field.Value.(*syntax.Vararg); isVararg {
				arraySize--
			}
		default:
			listCount++
			fields = append(fields, tableField{value: c.compileOperand(field.Value), listIndex: listCount})
		}
	}
	return func(f *Frame) Value {
		f.line = line
		table := f.newTable(arraySize, hashSize)
		f.registers[register] = table.Value()
		for i := range fields {
			field := &fields[i]
			if field.listIndex > 0 {
				value := field.value.get(f)
				if field.listIndex > len(table.array) { // A keyed item has shrunk it.
					table.growArray(f, field.listIndex)
				}
				table.array[field.listIndex-1] = value
			} else {
				key, value := field.key.get(f), field.value.get(f)
				f.line = field.line
				f.setRaw(table, key, value)
			}
		}
		if rest != nil {
			values := f.expandResult(rest(f))
			table.growArray(f, listCount+len(values))
			copy(table.array[listCount:], values)
		}
		return table.Value()
	}
}

// chooseConstructorSizes puts `[1] = a, [2] = b` in the array part if the only other keys are names.
func chooseConstructorSizes(node *syntax.Table) (arraySize, hashSize int) {
	if len(node.Fields) == 0 {
		return node.ArraySizeHint, len(node.FieldNameHint)
	}
	listCount, sequenceCount, nameCount := 0, 0, 0
	for _, field := range node.Fields {
		switch key := field.Key.(type) {
		case nil:
			listCount++
		case *syntax.String:
			nameCount++
		case *syntax.Number:
			if key.Value == float64(sequenceCount+1) {
				sequenceCount++
			}
		}
	}
	if sequenceCount+nameCount == len(node.Fields) {
		return sequenceCount, nameCount
	}
	return listCount, len(node.Fields) - listCount
}

// buildRecordShape returns a table with the keys of node in order, if they are all distinct strings. Otherwise it returns nil.
func (c *compiler) buildRecordShape(node *syntax.Table) *Table {
	for _, field := range node.Fields {
		if _, isString := field.Key.(*syntax.String); !isString {
			return nil
		}
	}
	if len(node.Fields) == 0 {
		return nil
	}
	shape := NewTable(0, len(node.Fields))
	for _, field := range node.Fields {
		name, _ := c.findConstant(field.Key)
		if shape.findEntry(name) >= 0 {
			return nil
		}
		shape.appendEntry(name, Value{})
	}
	return shape
}

// compileRecord returns code that copies the keys of shape and fills in the values, without hashing a key.
func (c *compiler) compileRecord(node *syntax.Table, shape *Table) expression {
	register, line := c.allocateRegisters(1), getLine(node)
	values := make([]operand, len(node.Fields))
	for i, field := range node.Fields {
		values[i] = c.compileOperand(field.Value)
	}
	return func(f *Frame) Value {
		f.line = line
		f.ChargeMemory(shape.getSizeBytes())
		table := newTableWithEntries(len(shape.entries))
		table.entryCount = shape.entryCount
		copy(table.entries, shape.entries)
		f.registers[register] = table.Value()
		for i := range values {
			table.entries[i].value = values[i].get(f)
		}
		return table.Value()
	}
}
