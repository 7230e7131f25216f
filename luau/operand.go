package luau

import (
	"unsafe"

	"github.com/playshard/playshard/luau/internal/syntax"
)

// The indexes of Frame.segments. segmentCount is a power of 2, so that a mask replaces a bounds check.
const (
	registerSegment = iota
	upvalueSegment
	constantSegment
	segmentCount = 4
)

// address locates a register, an upvalue or a constant of the running function. Reading one takes no branch.
// It is not checked against the length of its segment, which the compiler sizes to hold every address that it emits.
type address struct{ segment, byteOffset uint32 }

func newAddress(segment uint32, index int) address {
	return address{segment, uint32(index * valueBytes)}
}

func (a address) load(f *Frame) Value {
	return *(*Value)(unsafe.Add(f.segments[a.segment%segmentCount], a.byteOffset))
}

// getRegister returns &f.registers[index] without a bounds check. index must be less than the prototype's registerCount.
func (f *Frame) getRegister(index int) *Value {
	return (*Value)(unsafe.Add(f.segments[registerSegment], index*valueBytes))
}

// operand is a compiled expression. If evaluate is nil, the value is at address, and its consumer reads it without a call.
type operand struct {
	evaluate expression
	address
}

func newRegisterOperand(register int) operand {
	return operand{address: newAddress(registerSegment, register)}
}

func (o *operand) get(f *Frame) Value {
	if o.evaluate != nil {
		return runExpression(o.evaluate, f)
	}
	return o.load(f)
}

// getCaptured is get for an operand that a closure captures. Its receiver lets the closure hold it by value, which saves a load.
func (o operand) getCaptured(f *Frame) Value {
	if o.evaluate != nil {
		return runExpression(o.evaluate, f)
	}
	return o.load(f)
}

// runExpression makes operand.get cheap enough for the Go compiler to inline, which charges less for calling a parameter.
func runExpression(evaluate expression, f *Frame) Value { return evaluate(f) }

func (c *compiler) addConstant(value Value) operand {
	c.constantPool = append(c.constantPool, value)
	return operand{address: newAddress(constantSegment, len(c.constantPool)-1)}
}

// locateVariable returns the address of the value of local, or of its cell.
func (c *compiler) locateVariable(local *syntax.Local) address {
	if register, isLocal := c.registers[local]; isLocal {
		return newAddress(registerSegment, register)
	}
	return newAddress(upvalueSegment, c.findUpvalue(local))
}

func (c *compiler) compileOperand(node syntax.Expression) operand {
	if value, isConstant := c.findConstant(node); isConstant {
		return c.addConstant(value)
	}
	if variable, isVariable := removeGroups(node).(*syntax.Variable); isVariable && !needsCell(variable.Local) {
		return operand{address: c.locateVariable(variable.Local)}
	}
	return operand{evaluate: c.compileExpression(node)}
}

// compileOperandPair compiles two operands that the caller evaluates in order.
func (c *compiler) compileOperandPair(leftNode, rightNode syntax.Expression) (left, right operand) {
	if left = c.compileOperand(leftNode); left.evaluate == nil {
		return left, c.compileOperand(rightNode)
	}
	temporary, callCount := c.allocateRegisters(1), c.callCount
	if right = c.compileOperand(rightNode); c.callCount == callCount {
		return left, right
	}
	// As in official Luau, `x + f()` reads the local x after the call, which may assign it.
	if local, register := c.findLocal(leftNode); local != nil {
		evaluateRight := right.evaluate
		return operand{evaluate: func(f *Frame) Value {
			f.registers[temporary] = evaluateRight(f)
			return f.registers[register].cell().value
		}}, newRegisterOperand(temporary)
	}
	evaluateLeft := left.evaluate
	return operand{evaluate: func(f *Frame) Value {
		v := evaluateLeft(f)
		f.getRegister(temporary).store(v) // The tracer must see it during the call.
		return v
	}}, right
}
