package luau

import "github.com/playshard/playshard/luau/internal/syntax"

// loopExits collects the links of a loop's `break` and `continue` statements.
type loopExits struct{ breaks, continues []**instruction }

// compileLoopBody leaves the body's variables allocated, and the exits at the end of an iteration. It returns the links of `break`.
func (c *compiler) compileLoopBody(body syntax.Block, locals ...*syntax.Local) (breaks []**instruction) {
	outer, inner := c.loop, &loopExits{}
	c.loop = inner
	c.compileStatements(body.Statements, locals)
	c.loop, c.exits = outer, append(c.exits, inner.continues...)
	return inner.breaks
}

func (c *compiler) compileWhile(node *syntax.While) {
	start := c.addLabel()
	endExits := append(c.compileTestBranch(node.Condition), c.compileLoopBody(node.Body)...)
	c.emit(&instruction{opcode: opTick, count: countSteps(node.Body), line: getLine(node)})
	c.jumpTo(*start)
	c.exits = endExits
}

func (c *compiler) compileRepeat(node *syntax.Repeat) {
	start := c.addLabel()
	endExits := c.compileLoopBody(node.Body)
	endExits = append(endExits, c.replaceExits(c.compileBranch(node.Condition))...)
	c.emit(&instruction{opcode: opTick, count: countSteps(node.Body), line: getLine(node)})
	c.jumpTo(*start)
	c.exits = endExits
}

func (c *compiler) compileNumericFor(node *syntax.NumericFor) {
	first := c.compileAdjustedList([]syntax.Expression{node.First, node.Limit, node.Step}, 3)
	c.declareLocals(node.Local)
	endExits := c.emitBranch(&instruction{opcode: opCountStart, register: first, line: getLine(node)})
	body := c.addLabel()
	endExits = append(endExits, c.compileLoopBody(node.Body, node.Local)...)
	endExits = append(endExits, c.emitBranch(&instruction{opcode: opCountNext, register: first, count: countSteps(node.Body), line: getLine(node)})...)
	c.jumpTo(*body)
	c.exits = endExits
}

func (c *compiler) compileGenericFor(node *syntax.GenericFor) {
	loop := &genericLoop{first: c.compileAdjustedList(node.Values, 3), variableCount: len(node.Locals), line: getLine(node)}
	c.declareLocals(node.Locals...)
	c.allocateRegisters(max(0, 2-len(node.Locals))) // Table iteration always stores a key and a value.
	c.emit(&instruction{opcode: opEvaluate, a: operand{evaluate: loop.start}})
	next := &instruction{opcode: opIterateNext, loop: loop, count: countSteps(node.Body), line: loop.line}
	endExits := append(c.emitBranch(next), c.compileLoopBody(node.Body, node.Locals...)...)
	c.jumpTo(next)
	c.exits = endExits
}
