package luau

import "github.com/playshard/playshard/luau/internal/syntax"

// callSite is a compiled call.
type callSite struct {
	callee    operand      // For a method, it is unused, and the object is the first argument.
	method    *fieldLookup // The name in object:method(), or nil.
	arguments *valueList
	// hasInnerCall means that an argument contains a call, during which the tracer must find the earlier values in registers.
	// The callee's register precedes the arguments'.
	hasInnerCall bool
	returnsAll   bool // The result may be multipleValues.
	position     position
}

// compileCall returns code for the first result of a call, or for all of them if returnsAll.
func (c *compiler) compileCall(node *syntax.Call, returnsAll bool) expression {
	site, arguments := &callSite{position: position{line: getLine(node)}, returnsAll: returnsAll}, node.Arguments
	if node.Method != "" {
		site.method, site.callee = &fieldLookup{name: c.internString(node.Method)}, c.addConstant(Nil)
		arguments = append([]syntax.Expression{node.Callee}, arguments...)
	} else {
		site.callee = c.compileOperand(node.Callee)
	}
	c.callSites[node] = site
	c.allocateRegisters(1)
	callCount := c.callCount
	site.arguments = c.compileList(arguments, len(node.Arguments) > 0)
	site.hasInnerCall = c.callCount != callCount
	c.callCount++
	switch len(arguments) {
	case 0:
		return compileShortCall[[0]operand](site)
	case 1:
		return compileShortCall[[1]operand](site)
	case 2:
		return compileShortCall[[2]operand](site)
	case 3:
		return compileShortCall[[3]operand](site)
	case 4:
		return compileShortCall[[4]operand](site)
	}
	return func(f *Frame) Value {
		callee := site.callee.get(f)
		f.registers[site.arguments.first-1].store(callee)
		fixed, rest := site.arguments.evaluate(f)
		return site.call(f, callee, fixed, rest)
	}
}

// call makes the call in any case, once its operands are evaluated. callee is nil for a method that is yet to be looked up.
func (site *callSite) call(f *Frame, callee Value, fixed, rest []Value) Value {
	if f.position = site.position; site.method != nil && callee.IsNil() {
		if len(rest) > 0 {
			rest = f.joinResults(nil, rest) // An __index function would overwrite the results of a call.
		}
		if callee = f.getField(fixed[0], site.method); callee.IsNil() {
			panic(site.newMissingMethodError(f, fixed[0]))
		}
	}
	return site.selectResults(f, f.enterCall(callee, fixed, rest).run())
}

func (site *callSite) selectResults(f *Frame, results []Value) Value {
	if site.returnsAll {
		return f.packResults(results)
	}
	return getOrNil(results, 0)
}

func (site *callSite) newMissingMethodError(f *Frame, object Value) *Error {
	return f.operationError("attempt to call missing method '%s' of %s", site.method.name.text(), object.TypeName())
}
