package luau

import (
	"fmt"

	"github.com/playshard/playshard/luau/internal/syntax"
)

// emit makes in the next instruction.
func (c *compiler) emit(in *instruction) {
	c.jumpTo(in)
	c.exits = append(c.exits, &in.next)
}

// emitBranch is emit for a branch. It returns the link that in follows if its condition does not hold.
func (c *compiler) emitBranch(in *instruction) (falseExits []**instruction) {
	c.emit(in)
	return []**instruction{&in.otherwise}
}

// jumpTo links the current exits to target. What follows is unreachable until it is given exits.
func (c *compiler) jumpTo(target *instruction) {
	for _, exit := range c.exits {
		*exit = target
	}
	c.exits = c.exits[:0]
}

// addLabel returns a variable that will hold the next instruction to be emitted.
func (c *compiler) addLabel() **instruction {
	label := new(*instruction)
	c.exits = append(c.exits, label)
	return label
}

// replaceExits makes exits lead to the next instruction, and returns the links that did.
func (c *compiler) replaceExits(exits []**instruction) (previous []**instruction) {
	previous, c.exits = c.exits, exits
	return previous
}

// compileBlock compiles a scope. locals are variables that the caller has declared, and sets before the block runs.
func (c *compiler) compileBlock(node syntax.Block, locals ...*syntax.Local) {
	nextRegister := c.nextRegister
	c.compileStatements(node.Statements, locals)
	c.nextRegister = nextRegister
}

// compileStatements is compileBlock, except that the block's variables stay allocated.
func (c *compiler) compileStatements(nodes []syntax.Statement, locals []*syntax.Local) {
	c.createCells(locals...)
	for _, node := range nodes {
		switch node := node.(type) {
		case *syntax.Declare:
			c.compileDeclaration(node)
		case *syntax.DeclareFunction:
			c.compileFunctionDeclaration(node)
		default:
			c.compileStatement(node)
		}
	}
}

// createCells moves each of locals that needs a cell into a new one.
func (c *compiler) createCells(locals ...*syntax.Local) {
	for _, local := range locals {
		if register := c.registers[local]; needsCell(local) {
			c.emitAssignment(register, operand{evaluate: func(f *Frame) Value { return f.newCell(f.registers[register]) }})
		}
	}
}

// compileStatement compiles a statement that declares no variable in the current scope.
func (c *compiler) compileStatement(node syntax.Statement) {
	c.increaseDepth(node.Start())
	defer c.leaveNode(c.nextRegister)
	switch node := node.(type) {
	case *syntax.Call:
		c.emit(c.addResumePoint(&instruction{opcode: opEvaluate, a: c.compileOperand(node)}, node))
	case *syntax.Assign:
		c.compileAssignment(node)
	case *syntax.CompoundAssign:
		c.compileCompoundAssignment(node)
	case *syntax.Do:
		c.compileBlock(node.Body)
	case *syntax.If:
		c.compileIf(node)
	case *syntax.While:
		c.compileWhile(node)
	case *syntax.Repeat:
		c.compileRepeat(node)
	case *syntax.NumericFor:
		c.compileNumericFor(node)
	case *syntax.GenericFor:
		c.compileGenericFor(node)
	case *syntax.Return:
		c.compileReturn(node)
	case *syntax.Break:
		c.loop.breaks = append(c.loop.breaks, c.replaceExits(nil)...)
	case *syntax.Continue:
		c.loop.continues = append(c.loop.continues, c.replaceExits(nil)...)
	default:
		panic(fmt.Sprintf("luau: unknown statement %T", node))
	}
}

func (c *compiler) compileDeclaration(node *syntax.Declare) {
	c.nextRegister = c.compileAdjustedList(node.Values, len(node.Locals))
	for i, local := range node.Locals[:min(len(node.Locals), len(node.Values))] {
		if value, isConstant := c.findConstant(node.Values[i]); isConstant && !local.IsAssigned {
			c.constants[local] = value
		}
	}
	c.declareLocals(node.Locals...)
	c.createCells(node.Locals...)
}

func (c *compiler) compileFunctionDeclaration(node *syntax.DeclareFunction) {
	register := c.declareLocals(node.Local)
	closure := operand{evaluate: c.compileClosure(node.Function, node.Local)}
	if !needsCell(node.Local) {
		c.emitAssignment(register, closure)
		return
	}
	c.emitAssignment(register, operand{evaluate: func(f *Frame) Value { return f.newCell(Nil) }})
	c.emit(&instruction{opcode: opSetCell, a: closure, b: newRegisterOperand(register)})
}

func (c *compiler) compileIf(node *syntax.If) {
	var endExits []**instruction
	for i, test := range node.Conditions {
		falseExits := c.compileTestBranch(test)
		c.compileBlock(node.Bodies[i])
		endExits = append(endExits, c.replaceExits(falseExits)...)
	}
	c.compileBlock(node.Else)
	c.exits = append(endExits, c.exits...)
}

func (c *compiler) compileReturn(node *syntax.Return) {
	in := &instruction{opcode: opReturn}
	switch {
	case len(node.Values) == 0:
		in.opcode = opReturnNothing
	case len(node.Values) > 1:
		list := c.compileList(node.Values, true)
		in.a.evaluate = func(f *Frame) Value {
			results, rest := list.evaluate(f)
			if len(rest) > 0 {
				results = f.joinResults(results, rest)
			}
			f.results = results
			return multipleValues()
		}
	case syntax.EndsInMultipleValues(node.Values):
		in.a.evaluate = c.compileMultipleValues(node.Values[0])
	default:
		in.a = c.compileOperand(node.Values[0])
	}
	if len(node.Values) == 1 {
		c.addResumePoint(in, node.Values[0])
	}
	c.jumpTo(in)
}
