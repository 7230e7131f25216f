package luau

import "github.com/playshard/playshard/luau/internal/syntax"

func (c *compiler) compileUnary(node *syntax.Unary) expression {
	value, line := c.compileOperand(node.Operand), getLine(node)
	switch node.Operator {
	case "not":
		return func(f *Frame) Value { return Boolean(!value.getCaptured(f).IsTruthy()) }
	case "-":
		return func(f *Frame) Value {
			v := value.getCaptured(f)
			if v.isNumber() {
				return Number(-v.number())
			}
			return f.applyArithmetic(negation, v, v, line)
		}
	}
	return func(f *Frame) Value {
		v := value.getCaptured(f)
		if v.isObject(TypeTable) && v.table().metatable == nil {
			return Integer(v.table().Length())
		} else if v.isString() {
			return Integer(len(v.text()))
		}
		f.line = line
		return f.getLength(v)
	}
}

func (c *compiler) compileBinary(node *syntax.Binary) expression {
	switch node.Operator {
	case "and":
		left, right := c.compileOperand(node.Left), c.compileOperand(node.Right)
		return func(f *Frame) Value {
			if v := left.getCaptured(f); !v.IsTruthy() {
				return v
			}
			return right.getCaptured(f)
		}
	case "or":
		left, right := c.compileOperand(node.Left), c.compileOperand(node.Right)
		return func(f *Frame) Value {
			if v := left.getCaptured(f); v.IsTruthy() {
				return v
			}
			return right.getCaptured(f)
		}
	case "..":
		return c.compileConcatenation(node)
	case "==", "~=":
		return c.compileEquality(node)
	case "<", "<=", ">", ">=":
		return c.compileOrdering(node)
	}
	return c.compileArithmetic(node)
}

func (c *compiler) compileConcatenation(node *syntax.Binary) expression {
	var nodes []syntax.Expression
	rest := syntax.Expression(node)
	for binary := node; binary != nil && binary.Operator == ".."; binary, _ = rest.(*syntax.Binary) {
		nodes, rest = append(nodes, binary.Left), binary.Right
	}
	parts, line := c.compileList(append(nodes, rest), false), getLine(node)
	return func(f *Frame) Value {
		values, _ := parts.evaluate(f)
		f.line = line
		return f.concatenate(values)
	}
}
