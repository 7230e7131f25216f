package luau

import "github.com/playshard/playshard/luau/internal/syntax"

func (c *compiler) emitAssignment(register int, value operand) {
	c.emit(&instruction{opcode: opAssign, register: register, a: value})
}

func (c *compiler) compileRegisterStore(register int, value syntax.Expression) {
	c.emit(c.addResumePoint(&instruction{opcode: opAssign, register: register, a: c.compileOperand(value)}, value))
}

// compileAdjustedList stores exactly count values in consecutive registers. It returns the first, and leaves them allocated.
func (c *compiler) compileAdjustedList(nodes []syntax.Expression, count int) (first int) {
	first = c.nextRegister
	filledCount := len(nodes)
	for i, node := range nodes {
		if i == len(nodes)-1 && count > len(nodes) && syntax.EndsInMultipleValues(nodes) {
			results := operand{evaluate: c.compileMultipleValues(node)}
			c.emit(c.addResumePoint(&instruction{opcode: opAssignResults, register: first + i, count: count - i, a: results}, node))
			filledCount = count
		} else {
			c.compileRegisterStore(first+i, node)
		}
		c.allocateRegisters(1)
	}
	for i := filledCount; i < count; i++ {
		c.emitAssignment(first+i, c.addConstant(Nil))
	}
	c.nextRegister = first
	return c.allocateRegisters(count)
}

func (c *compiler) compileAssignment(node *syntax.Assign) {
	if len(node.Targets) == 1 && len(node.Values) == 1 {
		// The common cases need no temporaries.
		if target, isIndex := node.Targets[0].(*syntax.Index); !isIndex || !mayContainCall(8, target.Key, node.Values[0]) {
			c.compileStore(node.Targets[0], node.Values[0])
		} else {
			stable := c.stabilizeTarget(target, nil)
			c.compileStore(stable, c.nameRegister(c.compileAdjustedList(node.Values, 1), target.Position))
		}
		return
	}

	// Evaluate the targets, then the values, then read the local variables in the targets, then store.
	var lateReads []*instruction
	targets := make([]syntax.Expression, len(node.Targets))
	for i, target := range node.Targets {
		targets[i] = c.stabilizeTarget(target, &lateReads)
	}
	first := c.compileAdjustedList(node.Values, len(targets))
	for _, read := range lateReads {
		c.emit(read)
	}
	for i, target := range targets {
		c.compileStore(target, c.nameRegister(first+i, target.Start()))
	}
}

// mayContainCall reports whether any of nodes may contain a call. It assumes that one lies below depth levels.
func mayContainCall(depth int, nodes ...syntax.Expression) bool {
	for _, node := range nodes {
		found := true
		switch node := removeGroups(node).(type) {
		case *syntax.Nil, *syntax.Boolean, *syntax.Number, *syntax.String, *syntax.Variable, *syntax.Global, *syntax.Function:
			found = false
		case *syntax.Index:
			found = depth == 0 || mayContainCall(depth-1, node.Object, node.Key)
		case *syntax.Unary:
			found = depth == 0 || mayContainCall(depth-1, node.Operand)
		case *syntax.Binary:
			found = depth == 0 || mayContainCall(depth-1, node.Left, node.Right)
		}
		if found {
			return true
		}
	}
	return false
}

// nameRegister returns a variable that reads register.
func (c *compiler) nameRegister(register int, position syntax.Position) syntax.Expression {
	local := &syntax.Local{}
	c.registers[local] = register
	return &syntax.Variable{Position: position, Local: local}
}

// stabilizeTarget evaluates the object and the key of target, and returns a target in which they have no side effects.
// If lateReads is not nil, it receives instructions that copy local variables, which an earlier store could change.
func (c *compiler) stabilizeTarget(target syntax.Expression, lateReads *[]*instruction) syntax.Expression {
	index, isIndex := target.(*syntax.Index)
	if !isIndex {
		return target
	}
	stabilize := func(node syntax.Expression) syntax.Expression {
		_, isConstant := c.findConstant(node)
		variable, _ := removeGroups(node).(*syntax.Variable)
		local, _ := c.findLocal(node)
		if isConstant || variable != nil && !variable.Local.IsAssigned || local != nil && lateReads == nil {
			return node
		}
		// The register is allocated first, since a late read happens after other expressions have used the free ones.
		register := c.allocateRegisters(1)
		if read := (&instruction{opcode: opAssign, register: register, a: c.compileOperand(node)}); local != nil {
			*lateReads = append(*lateReads, read)
		} else {
			c.emit(read)
		}
		return c.nameRegister(register, node.Start())
	}
	return &syntax.Index{Position: index.Position, Object: stabilize(index.Object), Key: stabilize(index.Key)}
}

func (c *compiler) compileCompoundAssignment(node *syntax.CompoundAssign) {
	target := c.stabilizeTarget(node.Target, nil)
	c.compileStore(target, &syntax.Binary{Position: node.Position, Operator: node.Operator, Left: target, Right: node.Value})
}

// compileStore assigns value to target. It evaluates the object and the key of target first.
func (c *compiler) compileStore(target, value syntax.Expression) {
	switch target := target.(type) {
	case *syntax.Index:
		store := &instruction{opcode: opSetField, line: getLine(target), a: c.compileOperand(target.Object), field: c.newFieldLookup(target.Key)}
		if store.field == nil {
			store.opcode, store.b = opSetIndex, c.compileOperand(target.Key)
		}
		store.c = c.compileOperand(value)
		c.emit(store)
	case *syntax.Global:
		result := c.nameRegister(c.compileAdjustedList([]syntax.Expression{value}, 1), target.Position) // It may change the environment.
		environment := operand{evaluate: func(f *Frame) Value { return f.function.environment.Value() }}
		c.emit(&instruction{opcode: opSetField, line: getLine(target), a: environment, field: &fieldLookup{name: c.internString(target.Name)}, c: c.compileOperand(result)})
	case *syntax.Variable:
		c.compileVariableStore(target.Local, value)
	}
}

func (c *compiler) compileVariableStore(target *syntax.Local, value syntax.Expression) {
	if needsCell(target) {
		c.emit(&instruction{opcode: opSetCell, a: c.compileOperand(value), b: operand{address: c.locateVariable(target)}})
		return
	}
	if sum, isBinary := value.(*syntax.Binary); isBinary && sum.Operator == "+" {
		if local, register := c.findLocal(sum.Left); local == target {
			c.emit(c.addResumePoint(&instruction{opcode: opIncrement, line: getLine(sum), register: register, a: c.compileOperand(sum.Right)}, sum.Right))
			return
		}
	}
	c.compileRegisterStore(c.registers[target], value)
}
