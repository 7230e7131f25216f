package luau

// minRegisterCount is the least number of registers in a frame, and the most arguments of a short call.
const minRegisterCount = 4

// shortArity gives the number of arguments of a short call as the length of an array type. Go compiles a generic function
// once for each of these types, and drops the branches that the length rules out.
type shortArity interface {
	[0]operand | [1]operand | [2]operand | [3]operand | [4]operand
}

// compileShortCall returns a call that keeps its arguments in Go variables until it stores them in the callee's frame.
// It handles a function whose frame needs no growth, and leaves the other cases to callSite.call.
//
//go:noinline
func compileShortCall[Arity shortArity](site *callSite) expression {
	var operands [minRegisterCount]operand
	copy(operands[:], site.arguments.operands)
	calleeOperand, first, second, third, fourth := site.callee, operands[0], operands[1], operands[2], operands[3]
	return func(f *Frame) Value {
		var arity Arity
		var a, b, c, d, last Value
		count, callee := len(arity), calleeOperand.getCaptured(f)
		if count > 0 {
			site.keepValue(f, 0, callee)
			a = first.getCaptured(f)
			last = a
		}
		if count > 1 {
			site.keepValue(f, 1, a)
			b = second.getCaptured(f)
			last = b
		}
		if count > 2 {
			site.keepValue(f, 2, b)
			c = third.getCaptured(f)
			last = c
		}
		if count > 3 {
			site.keepValue(f, 3, c)
			d = fourth.getCaptured(f)
			last = d
		}
		if f.position = site.position; count > 0 && site.method != nil && !last.isMultiple() {
			if callee = f.getField(a, site.method); callee.IsNil() {
				panic(site.newMissingMethodError(f, a))
			}
		}

		g := f.next
		if last.isMultiple() || !callee.isObject(TypeFunction) || g == nil || !(*function)(callee.pointer).fitsFrame(g, f.depth) {
			arguments := f.registers[site.arguments.first:]
			storeArguments(arguments, count, a, b, c, d)
			return site.callWithRegisters(f, callee, arguments[:count])
		}
		fn := (*function)(callee.pointer)
		prototype := fn.prototype
		if prototype == nil {
			switch numeric := &fn.native.numeric; {
			case count == 1 && numeric.unary != nil && a.isNumber():
				return Number(numeric.unary(a.number()))
			case count == 2 && numeric.binary != nil && a.isNumber() && b.isNumber():
				return Number(numeric.binary(a.number(), b.number()))
			case count == 3 && numeric.isReduction && a.isNumber() && b.isNumber() && c.isNumber():
				return Number(numeric.binary(numeric.binary(a.number(), b.number()), c.number()))
			}
			storeArguments(g.registers, count, a, b, c, d)
			g.enterGoFunction(fn, count, f.depth+1)
			return site.selectResults(f, fn.native.call(g))
		}
		storeArguments(g.registers, count, a, b, c, d)
		g.enterLuauFunction(fn, f.depth+prototype.depth)
		if count < prototype.parameterCount || prototype.isVariadic {
			g.adjustArguments(count)
		}
		g.tick(prototype.steps, prototype.line)
		if result := g.execute(prototype.entry); !result.isMultiple() {
			return result
		}
		return site.selectResults(f, g.results)
	}
}

// keepValue shows the tracer the callee, at position 0, or the argument at position, if a later argument makes a call.
func (site *callSite) keepValue(f *Frame, position int, v Value) {
	if site.hasInnerCall {
		f.getRegister(site.arguments.first - 1 + position).store(v)
	}
}

// fitsFrame reports whether fn can run in g, as it is, when a frame at callerDepth calls it.
func (fn *function) fitsFrame(g *Frame, callerDepth int) bool {
	if fn.prototype == nil {
		return callerDepth < maxCallDepth
	}
	return fn.prototype.registerCount <= len(g.registers) && callerDepth+fn.prototype.depth <= maxCallDepth
}

// storeArguments stores the first count of a, b, c and d.
func storeArguments(registers []Value, count int, a, b, c, d Value) {
	if count > 3 {
		registers[3] = d
	}
	if count > 2 {
		registers[2] = c
	}
	if count > 1 {
		registers[1] = b
	}
	if count > 0 {
		registers[0] = a
	}
}

// callWithRegisters is call for arguments of which the last may be multipleValues.
func (site *callSite) callWithRegisters(f *Frame, callee Value, arguments []Value) Value {
	fixed, rest := f.splitList(arguments)
	return site.call(f, callee, fixed, rest)
}
