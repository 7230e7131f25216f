package luau

import "fmt"

const maxIndexChain = 100

var (
	keyIndex     = internName("__index")
	keyNewIndex  = internName("__newindex")
	keyCall      = internName("__call")
	keyIter      = internName("__iter")
	keyLen       = internName("__len")
	keyEq        = internName("__eq")
	keyLt        = internName("__lt")
	keyLe        = internName("__le")
	keyConcat    = internName("__concat")
	keyTostring  = internName("__tostring")
	keyMode      = internName("__mode")
	keyMetatable = internName("__metatable")
)

// getMetatable returns the metatable of v, or nil.
func getMetatable(v Value) *Table {
	switch v.Type() {
	case TypeTable:
		return v.table().metatable
	case TypeUserdata:
		return v.AsUserdata().metatable
	case TypeString:
		return stringMetatable
	}
	return nil
}

func getMetamethod(v, name Value) Value {
	if metatable := getMetatable(v); metatable != nil {
		return metatable.getName(name)
	}
	return Value{}
}

// Index returns object[key], with metamethods.
func (f *Frame) Index(object, key Value) Value {
	f.chargeString(key)
	for range maxIndexChain {
		table := object.AsTable()
		if table != nil {
			if value := table.Get(key); !value.IsNil() || table.metatable == nil {
				return value
			}
		} else if component, ok := indexVector(object, key); ok {
			return component
		} else if object.isObject(TypeVector) && !f.vm.options.IndexVector.IsNil() {
			return f.callMetamethod(f.vm.options.IndexVector, object, key)
		}
		switch handler := getMetamethod(object, keyIndex); {
		case handler.isObject(TypeFunction):
			return f.callMetamethod(handler, object, key)
		case !handler.IsNil():
			object = handler
		case table != nil:
			return Value{}
		default:
			panic(f.indexError(object, key))
		}
	}
	panic(f.operationError("'__index' chain too long; possible loop"))
}

// SetIndex assigns object[key], with metamethods.
func (f *Frame) SetIndex(object, key, value Value) {
	if table := object.AsTable(); table != nil && table.metatable == nil {
		f.setRaw(table, key, value)
		return
	}
	for range maxIndexChain {
		handler := getMetamethod(object, keyNewIndex)
		if table := object.AsTable(); table != nil && (handler.IsNil() || !table.Get(key).IsNil()) {
			f.setRaw(table, key, value)
			return
		}
		if handler.IsNil() {
			panic(f.indexError(object, key))
		}
		if handler.isObject(TypeFunction) {
			f.callMetamethod(handler, object, key, value)
			return
		}
		object = handler
	}
	panic(f.operationError("'__newindex' chain too long; possible loop"))
}

// setRaw is Table.Set for scripts: it raises errors, and charges for growth.
func (f *Frame) setRaw(table *Table, key, value Value) {
	f.requireWritable(table)
	f.chargeString(key)
	if slot := table.findSlot(key); slot != nil {
		*slot = value
	} else if problem := checkKey(key); problem != "" {
		panic(f.operationError("%s", problem))
	} else {
		table.insert(f, key, value)
	}
}

func (f *Frame) requireWritable(table *Table) {
	if table.isFrozen {
		panic(f.operationError("attempt to modify a readonly table"))
	}
}

func (f *Frame) indexError(object, key Value) *Error {
	description := key.TypeName()
	if key.isShortString() {
		description = fmt.Sprintf("'%s'", key.text())
	}
	return f.operationError("attempt to index %s with %s", object.TypeName(), description)
}

// newTable is NewTable for scripts: it charges for the table.
func (f *Frame) newTable(arraySize, hashSize int) *Table {
	f.ChargeMemory(getTableBytes(arraySize, roundUpToPowerOf2(hashSize)))
	return NewTable(arraySize, hashSize)
}
