package luau

import (
	"fmt"

	"github.com/playshard/playshard/luau/internal/syntax"
)

func removeGroups(node syntax.Expression) syntax.Expression {
	for {
		group, isGroup := node.(*syntax.Group)
		if !isGroup {
			return node
		}
		node = group.Inner
	}
}

// findConstant returns the value of node if it is a literal, a negated number or a variable that always holds one.
func (c *compiler) findConstant(node syntax.Expression) (value Value, ok bool) {
	switch node := removeGroups(node).(type) {
	case *syntax.Nil:
		return Value{}, true
	case *syntax.Boolean:
		return Boolean(node.Value), true
	case *syntax.Number:
		return Number(node.Value), true
	case *syntax.String:
		return c.internString(node.Value), true
	case *syntax.Variable:
		value, ok = c.constants[node.Local]
	case *syntax.Unary:
		if number, isNumber := node.Operand.(*syntax.Number); isNumber && node.Operator == "-" {
			return Number(-number.Value), true
		}
	}
	return value, ok
}

// findLocal returns the variable that node names, if it belongs to the function being compiled, and its register.
func (c *compiler) findLocal(node syntax.Expression) (local *syntax.Local, register int) {
	if variable, isVariable := removeGroups(node).(*syntax.Variable); isVariable {
		if register, isLocal := c.registers[variable.Local]; isLocal {
			return variable.Local, register
		}
	}
	return nil, 0
}

// compileExpression returns code for the first value of node.
func (c *compiler) compileExpression(node syntax.Expression) expression {
	c.increaseDepth(node.Start())
	defer c.leaveNode(c.nextRegister)
	if value, isConstant := c.findConstant(node); isConstant {
		return func(*Frame) Value { return value }
	}
	switch node := removeGroups(node).(type) {
	case *syntax.Vararg:
		return func(f *Frame) Value { return getOrNil(f.varargs, 0) }
	case *syntax.Variable:
		return c.compileVariable(node.Local)
	case *syntax.Global:
		return c.compileGlobal(node)
	case *syntax.Index:
		return c.compileIndex(node)
	case *syntax.Call:
		return c.compileCall(node, false)
	case *syntax.Function:
		return c.compileClosure(node, nil)
	case *syntax.Table:
		return c.compileTable(node)
	case *syntax.Template:
		return c.compileTemplate(node)
	case *syntax.Conditional:
		return c.compileConditional(node)
	case *syntax.Unary:
		return c.compileUnary(node)
	case *syntax.Binary:
		return c.compileBinary(node)
	}
	panic(fmt.Sprintf("luau: unknown expression %T", node))
}

func (c *compiler) compileVariable(local *syntax.Local) expression {
	source := c.locateVariable(local)
	if needsCell(local) {
		return func(f *Frame) Value { return source.load(f).cell().value }
	}
	return source.load
}

func (c *compiler) compileTemplate(node *syntax.Template) expression {
	parts, line := c.compileList(node.Parts, false), getLine(node)
	return func(f *Frame) Value {
		values, _ := parts.evaluate(f)
		f.line = line
		for i, v := range values {
			if !isConcatenable(v) {
				values[i] = String(f.ToString(v))
			}
		}
		return f.joinText(values)
	}
}

func (c *compiler) compileConditional(node *syntax.Conditional) expression {
	type branch struct{ condition, result operand }
	branches := make([]branch, len(node.Conditions))
	for i, test := range node.Conditions {
		branches[i] = branch{c.compileTest(test), c.compileOperand(node.Results[i])}
	}
	otherwise := new(c.compileOperand(node.Else))
	return func(f *Frame) Value {
		for i := range branches {
			if b := &branches[i]; b.condition.get(f).IsTruthy() {
				return b.result.get(f)
			}
		}
		return otherwise.get(f)
	}
}
