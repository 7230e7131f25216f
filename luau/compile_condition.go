package luau

import "github.com/playshard/playshard/luau/internal/syntax"

// compileTest compiles the test of an `if` or a `while` as a value. If it declares a variable, that register stays allocated.
func (c *compiler) compileTest(node syntax.Condition) operand {
	value := c.compileOperand(node.Value)
	if node.Local == nil {
		return value
	}
	register, hasCell := c.declareLocals(node.Local), needsCell(node.Local)
	return operand{evaluate: func(f *Frame) Value {
		v := value.get(f)
		if f.registers[register] = v; hasCell {
			f.registers[register] = f.newCell(v)
		}
		return v
	}}
}

// compileTestBranch is compileBranch for the test of an `if` or a `while`.
func (c *compiler) compileTestBranch(node syntax.Condition) (falseExits []**instruction) {
	if node.Local == nil {
		return c.compileBranch(node.Value)
	}
	return c.emitBranch(&instruction{opcode: opTest, a: c.compileTest(node)})
}

// compileBranch emits instructions that reach the next one if node is truthy. It returns the links that they follow if it is not.
func (c *compiler) compileBranch(node syntax.Expression) (falseExits []**instruction) {
	c.increaseDepth(node.Start())
	defer c.leaveNode(c.nextRegister)
	switch node := removeGroups(node).(type) {
	case *syntax.Unary:
		if node.Operator == "not" {
			return c.replaceExits(c.compileBranch(node.Operand))
		}
	case *syntax.Binary:
		switch node.Operator {
		case "and":
			return append(c.compileBranch(node.Left), c.compileBranch(node.Right)...)
		case "or":
			trueExits := c.replaceExits(c.compileBranch(node.Left))
			falseExits = c.compileBranch(node.Right)
			c.exits = append(trueExits, c.exits...)
			return falseExits
		case "==":
			return c.emitComparison(opEqual, node)
		case "~=":
			return c.replaceExits(c.emitComparison(opEqual, node))
		case "<", ">":
			return c.emitComparison(opLess, node)
		case "<=", ">=":
			return c.emitComparison(opLessOrEqual, node)
		}
	}
	return c.emitBranch(c.addResumePoint(&instruction{opcode: opTest, a: c.compileOperand(node)}, node))
}

func (c *compiler) emitComparison(opcode opcode, node *syntax.Binary) (falseExits []**instruction) {
	left, right := c.compileOperandPair(node.Left, node.Right)
	return c.emitBranch(&instruction{opcode: opcode, isReversed: node.Operator[0] == '>', line: getLine(node), a: left, b: right})
}

// comparison is a compiled comparison whose result is a value, not a branch.
type comparison struct {
	left, right         operand
	isReversed, orEqual bool
	line                int32
}

func (c *compiler) compileEquality(node *syntax.Binary) expression {
	op := &comparison{isReversed: node.Operator == "~=", line: getLine(node)}
	op.left, op.right = c.compileOperandPair(node.Left, node.Right)
	return func(f *Frame) Value {
		a, b := op.left.get(f), op.right.get(f)
		isEqual, isDecided := compareRepresentations(a, b)
		if !isDecided {
			f.line = op.line
			isEqual = f.isEqual(a, b)
		}
		return Boolean(isEqual != op.isReversed)
	}
}

func (c *compiler) compileOrdering(node *syntax.Binary) expression {
	op := &comparison{isReversed: node.Operator[0] == '>', orEqual: len(node.Operator) == 2, line: getLine(node)}
	op.left, op.right = c.compileOperandPair(node.Left, node.Right)
	return func(f *Frame) Value {
		a, b := op.left.get(f), op.right.get(f)
		if op.isReversed {
			a, b = b, a
		}
		if a.isNumber() && b.isNumber() {
			return Boolean(a.number() < b.number() || op.orEqual && a.number() == b.number())
		}
		f.line = op.line
		return Boolean(f.isLess(a, b, op.orEqual))
	}
}
