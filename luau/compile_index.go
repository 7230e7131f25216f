package luau

import "github.com/playshard/playshard/luau/internal/syntax"

// The closures in this file repeat their fast path for each kind of operand, because a call would cost as much as the path.

// newFieldLookup returns nil unless key is a constant string.
func (c *compiler) newFieldLookup(key syntax.Expression) *fieldLookup {
	if name, _ := c.findConstant(key); name.isString() {
		return &fieldLookup{name: name}
	}
	return nil
}

func (c *compiler) compileGlobal(node *syntax.Global) expression {
	global, line := &fieldLookup{name: c.internString(node.Name)}, getLine(node)
	return func(f *Frame) Value {
		if slot := global.findAtHint(f.function.environment); slot != nil && slot.IsTruthy() {
			return *slot
		}
		f.line = line
		return f.getField(f.function.environment.Value(), global)
	}
}

// compileLibraryField compiles a field of a global, such as math.floor, to one closure.
func (c *compiler) compileLibraryField(node *syntax.Global, field *fieldLookup, line int32) expression {
	global := &fieldLookup{name: c.internString(node.Name)}
	return func(f *Frame) Value {
		if library := global.findAtHint(f.function.environment); library != nil && library.isObject(TypeTable) {
			if slot := field.findAtHint(library.table()); slot != nil && slot.IsTruthy() {
				return *slot
			}
		}
		f.line = line
		return f.getField(f.getField(f.function.environment.Value(), global), field)
	}
}

func (c *compiler) compileIndex(node *syntax.Index) expression {
	line := getLine(node)
	if field := c.newFieldLookup(node.Key); field != nil {
		if global, isGlobal := node.Object.(*syntax.Global); isGlobal {
			return c.compileLibraryField(global, field, line)
		}
		return compileFieldRead(c.compileOperand(node.Object), field, line)
	}
	object, key := c.compileOperandPair(node.Object, node.Key)
	return compileKeyRead(object, key, line)
}

//go:noinline
func compileFieldRead(object operand, field *fieldLookup, line int32) expression {
	if object.evaluate == nil {
		return func(f *Frame) Value {
			o := object.load(f)
			if o.isObject(TypeTable) {
				if slot := field.findAtHint(o.table()); slot != nil && !slot.IsNil() {
					return *slot
				}
			}
			f.line = line
			return f.getField(o, field)
		}
	}
	return func(f *Frame) Value {
		o := object.evaluate(f)
		if o.isObject(TypeTable) {
			if slot := field.findAtHint(o.table()); slot != nil && !slot.IsNil() {
				return *slot
			}
		}
		f.line = line
		return f.getField(o, field)
	}
}

//go:noinline
func compileKeyRead(object, key operand, line int32) expression {
	if object.evaluate == nil && key.evaluate == nil {
		return func(f *Frame) Value {
			o, k := object.load(f), key.load(f)
			if o.isObject(TypeTable) {
				if slot := o.table().findArraySlot(k); slot != nil && !slot.IsNil() {
					return *slot
				}
			}
			f.line = line
			return f.getKey(o, k)
		}
	}
	return func(f *Frame) Value {
		o, k := object.getCaptured(f), key.getCaptured(f)
		if o.isObject(TypeTable) {
			if slot := o.table().findArraySlot(k); slot != nil && !slot.IsNil() {
				return *slot
			}
		}
		f.line = line
		return f.getKey(o, k)
	}
}
