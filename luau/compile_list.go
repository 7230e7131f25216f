package luau

import "github.com/playshard/playshard/luau/internal/syntax"

// valueList is a compiled list of expressions. It stores their values in consecutive registers.
type valueList struct {
	operands []operand
	first    int // The register of operands[0].
}

// compileList leaves the list's registers allocated. If expandLast, a final call or `...` gives all of its values.
func (c *compiler) compileList(nodes []syntax.Expression, expandLast bool) *valueList {
	list := &valueList{first: c.nextRegister}
	for i, node := range nodes {
		if expandLast && i == len(nodes)-1 && syntax.EndsInMultipleValues(nodes) {
			list.operands = append(list.operands, operand{evaluate: c.compileMultipleValues(node)})
		} else {
			list.operands = append(list.operands, c.compileOperand(node))
		}
		c.allocateRegisters(1)
	}
	return list
}

// evaluate returns the values of the list, which are those in fixed, then those in rest.
func (list *valueList) evaluate(f *Frame) (fixed, rest []Value) {
	fixed = f.registers[list.first:][:len(list.operands)]
	for i := range fixed {
		fixed[i].store(list.operands[i].get(f))
	}
	return f.splitList(fixed)
}

// splitList replaces a final multipleValues in values with rest.
func (f *Frame) splitList(values []Value) (fixed, rest []Value) {
	if last := len(values) - 1; last >= 0 && values[last].isMultiple() {
		return values[:last], f.results
	}
	return values, nil
}

// compileMultipleValues compiles a call or `...` to an expression that may give multipleValues.
func (c *compiler) compileMultipleValues(node syntax.Expression) expression {
	c.increaseDepth(node.Start())
	defer c.leaveNode(c.nextRegister)
	if call, isCall := node.(*syntax.Call); isCall {
		return c.compileCall(call, true)
	}
	return func(f *Frame) Value { return f.packResults(f.varargs) }
}

// packResults returns the one value in results, or else multipleValues.
func (f *Frame) packResults(results []Value) Value {
	if len(results) == 1 {
		return results[0]
	}
	f.results = results
	return multipleValues()
}

// expandResult is the inverse of packResults.
func (f *Frame) expandResult(result Value) []Value {
	if result.isMultiple() {
		return f.results
	}
	return f.returnValue(result)
}
