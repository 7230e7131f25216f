package luau

import "github.com/playshard/playshard/luau/internal/syntax"

// The closures in this file differ only in their operator and in how they read their operands.
// Passing either as a function would cost a call for each operation.

// arithmetic is what the slow path of a binary operation needs.
type arithmetic struct {
	operator *arithmeticOperator
	line     int32
}

func (c *compiler) compileArithmetic(node *syntax.Binary) expression {
	op := &arithmetic{operator: arithmeticOperators[node.Operator], line: getLine(node)}
	if constant, _ := c.findConstant(node.Right); constant.isNumber() {
		return op.compileWithConstant(node.Operator, c.compileOperand(node.Left), constant.number())
	}
	left, right := c.compileOperandPair(node.Left, node.Right)
	if left.evaluate == nil && right.evaluate == nil {
		return op.compileWithAddresses(node.Operator, left.address, right.address)
	}
	return op.compileWithOperands(node.Operator, left, right)
}

// applyToAny handles operands that are not both numbers.
//
//go:noinline
func (op *arithmetic) applyToAny(f *Frame, a, b Value) Value {
	return f.applyArithmetic(op.operator, a, b, op.line)
}

func (op *arithmetic) compileWithOperands(symbol string, left, right operand) expression {
	switch symbol {
	case "+":
		return func(f *Frame) Value {
			a, b := left.getCaptured(f), right.getCaptured(f)
			if a.isNumber() && b.isNumber() {
				return Number(a.number() + b.number())
			}
			return op.applyToAny(f, a, b)
		}
	case "-":
		return func(f *Frame) Value {
			a, b := left.getCaptured(f), right.getCaptured(f)
			if a.isNumber() && b.isNumber() {
				return Number(a.number() - b.number())
			}
			return op.applyToAny(f, a, b)
		}
	case "*":
		return func(f *Frame) Value {
			a, b := left.getCaptured(f), right.getCaptured(f)
			if a.isNumber() && b.isNumber() {
				return Number(a.number() * b.number())
			}
			return op.applyToAny(f, a, b)
		}
	case "/":
		return func(f *Frame) Value {
			a, b := left.getCaptured(f), right.getCaptured(f)
			if a.isNumber() && b.isNumber() {
				return Number(a.number() / b.number())
			}
			return op.applyToAny(f, a, b)
		}
	}
	return func(f *Frame) Value {
		a, b := left.getCaptured(f), right.getCaptured(f)
		if a.isNumber() && b.isNumber() {
			return Number(op.operator.apply(a.number(), b.number()))
		}
		return op.applyToAny(f, a, b)
	}
}

func (op *arithmetic) compileWithAddresses(symbol string, left, right address) expression {
	switch symbol {
	case "+":
		return func(f *Frame) Value {
			a, b := left.load(f), right.load(f)
			if a.isNumber() && b.isNumber() {
				return Number(a.number() + b.number())
			}
			return op.applyToAny(f, a, b)
		}
	case "-":
		return func(f *Frame) Value {
			a, b := left.load(f), right.load(f)
			if a.isNumber() && b.isNumber() {
				return Number(a.number() - b.number())
			}
			return op.applyToAny(f, a, b)
		}
	case "*":
		return func(f *Frame) Value {
			a, b := left.load(f), right.load(f)
			if a.isNumber() && b.isNumber() {
				return Number(a.number() * b.number())
			}
			return op.applyToAny(f, a, b)
		}
	}
	return op.compileWithOperands(symbol, operand{address: left}, operand{address: right})
}

func (op *arithmetic) compileWithConstant(symbol string, left operand, constant float64) expression {
	switch symbol {
	case "+":
		return func(f *Frame) Value {
			a := left.getCaptured(f)
			if a.isNumber() {
				return Number(a.number() + constant)
			}
			return op.applyToAny(f, a, Number(constant))
		}
	case "-":
		return func(f *Frame) Value {
			a := left.getCaptured(f)
			if a.isNumber() {
				return Number(a.number() - constant)
			}
			return op.applyToAny(f, a, Number(constant))
		}
	case "*":
		return func(f *Frame) Value {
			a := left.getCaptured(f)
			if a.isNumber() {
				return Number(a.number() * constant)
			}
			return op.applyToAny(f, a, Number(constant))
		}
	case "/":
		return func(f *Frame) Value {
			a := left.getCaptured(f)
			if a.isNumber() {
				return Number(a.number() / constant)
			}
			return op.applyToAny(f, a, Number(constant))
		}
	case "%":
		return func(f *Frame) Value {
			a := left.getCaptured(f)
			if a.isNumber() {
				return Number(modulo(a.number(), constant))
			}
			return op.applyToAny(f, a, Number(constant))
		}
	}
	return func(f *Frame) Value {
		a := left.getCaptured(f)
		if a.isNumber() {
			return Number(op.operator.apply(a.number(), constant))
		}
		return op.applyToAny(f, a, Number(constant))
	}
}
