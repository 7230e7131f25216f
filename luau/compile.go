package luau

import (
	"fmt"
	"unique"
	"unsafe"

	"github.com/playshard/playshard/luau/internal/syntax"
)

// MaxSourceBytes bounds the source of one chunk.
const MaxSourceBytes = 16 << 20

// Chunk is a compiled script. It is immutable, and any number of VMs can use it at once.
type Chunk struct {
	name    string
	main    *prototype
	strings []unique.Handle[string] // Keeps the canonical copies of the short string constants.
}

// prototype is a compiled function.
type prototype struct {
	entry          *instruction
	constants      []Value
	resumePoints   []resumePoint
	registerCount  int
	parameterCount int
	steps          int // The cost of a call, towards Limits.Steps.
	depth          int // The cost of a call, towards maxCallDepth.
	line           int32
	isVariadic     bool
	name           string
	chunk          *Chunk
}

// expression is a compiled expression. All of its state is in the Frame, except for the hints of fieldLookup.
//
// A small function that returns one is marked go:noinline. Go inlines nothing into the closures of a function that it has inlined.
type expression func(*Frame) Value

// Compile compiles source, which is UTF-8 with or without a byte-order mark. name appears in errors and stack traces.
// The error is a *SyntaxError.
func Compile(name, source string) (*Chunk, error) {
	if len(source) > MaxSourceBytes {
		return nil, &SyntaxError{name, 1, 1, fmt.Sprintf("Source is %d bytes; the limit is %d", len(source), MaxSourceBytes)}
	}
	chunk := &Chunk{name: name}
	tree, err := syntax.Parse(source)
	if err == nil {
		err = chunk.compileMain(tree)
	}
	if err != nil {
		return nil, &SyntaxError{name, err.Line, err.Column(source), err.Message}
	}
	return chunk, nil
}

func (chunk *Chunk) compileMain(tree *syntax.Function) (err *syntax.Error) {
	defer syntax.RecoverError(&err)
	root := &compiler{chunk: chunk, constants: map[*syntax.Local]Value{}}
	chunk.main, _ = root.compilePrototype(tree)
	return nil
}

// compiler compiles one function.
type compiler struct {
	chunk     *Chunk
	constants map[*syntax.Local]Value // The variables of the chunk that always hold one literal.

	registers     map[*syntax.Local]int
	nextRegister  int
	registerCount int

	upvalueIndexes map[*syntax.Local]int
	upvalues       []*syntax.Local

	constantPool []Value
	callSites    map[*syntax.Call]*callSite
	resumePoints []resumePoint
	// exits are the links that lead to the next instruction to be emitted. There are none in unreachable code.
	exits []**instruction
	loop  *loopExits // The innermost loop, or nil.

	depth, maxDepth int // The nesting of the tree, from the root of the chunk.
	callCount       int // The calls compiled so far. A change shows that an expression contains one.
}

// compilePrototype also returns the variables of enclosing functions that node captures.
func (c *compiler) compilePrototype(node *syntax.Function) (*prototype, []*syntax.Local) {
	inner := &compiler{
		chunk: c.chunk, constants: c.constants, depth: c.depth, maxDepth: c.depth,
		registers: map[*syntax.Local]int{}, upvalueIndexes: map[*syntax.Local]int{}, callSites: map[*syntax.Call]*callSite{},
	}
	inner.declareLocals(node.Parameters...)
	entry := inner.addLabel()
	inner.compileStatements(node.Body.Statements, node.Parameters)
	inner.emit(&instruction{opcode: opReturnNothing})
	return &prototype{
		entry:          *entry,
		constants:      inner.constantPool,
		resumePoints:   inner.resumePoints,
		registerCount:  inner.registerCount,
		parameterCount: len(node.Parameters),
		steps:          countSteps(node.Body),
		depth:          1 + (inner.maxDepth-c.depth)/nestingPerDepth,
		line:           getLine(node),
		isVariadic:     node.IsVariadic,
		name:           node.Name,
		chunk:          c.chunk,
	}, inner.upvalues
}

func countSteps(body syntax.Block) int { return 1 + body.TokenCount/tokensPerStep }

func getLine(node syntax.Expression) int32 { return int32(node.Start().Line) }

// increaseDepth bounds the nesting of closures. The parser's bound does not cover chains such as a+b+c or a.b.c.
func (c *compiler) increaseDepth(position syntax.Position) {
	if c.depth++; c.depth > syntax.MaxDepth {
		panic(syntax.DepthError(position))
	}
	c.maxDepth = max(c.maxDepth, c.depth)
}

// leaveNode undoes increaseDepth, and frees the registers from nextRegister on.
func (c *compiler) leaveNode(nextRegister int) {
	c.depth--
	c.nextRegister = nextRegister
}

// allocateRegisters returns the first of count consecutive registers.
func (c *compiler) allocateRegisters(count int) int {
	c.nextRegister += count
	c.registerCount = max(c.registerCount, c.nextRegister)
	return c.nextRegister - count
}

// declareLocals gives locals consecutive registers, and returns the first.
func (c *compiler) declareLocals(locals ...*syntax.Local) int {
	first := c.allocateRegisters(len(locals))
	for i, local := range locals {
		c.registers[local] = first + i
	}
	return first
}

// findUpvalue returns the index of local, a variable of an enclosing function, among this function's upvalues.
func (c *compiler) findUpvalue(local *syntax.Local) int {
	index, found := c.upvalueIndexes[local]
	if !found {
		index = len(c.upvalues)
		c.upvalueIndexes[local] = index
		c.upvalues = append(c.upvalues, local)
	}
	return index
}

// needsCell reports whether the register or upvalue of local holds a cell, instead of the value.
func needsCell(local *syntax.Local) bool { return local.IsCaptured && local.IsAssigned }

func (f *Frame) newCell(value Value) Value {
	f.ChargeMemory(smallBytes)
	return Value{unsafe.Pointer(&cell{value: value}), uint64(typeCell)}
}

func (c *compiler) internString(s string) Value {
	if len(s) > maxShortString {
		return String(s)
	}
	handle := unique.Make(s)
	c.chunk.strings = append(c.chunk.strings, handle)
	return String(handle.Value())
}

// compileClosure returns code that makes a closure of node. If self is not nil, the closure is the value of that variable.
func (c *compiler) compileClosure(node *syntax.Function, self *syntax.Local) expression {
	prototype, captured := c.compilePrototype(node)
	sources, selfIndex := make([]address, len(captured)), -1
	for i, local := range captured {
		if sources[i] = c.locateVariable(local); local == self && !needsCell(local) {
			selfIndex = i
		}
	}
	return func(f *Frame) Value {
		f.line = prototype.line
		f.ChargeMemory(objectBytes + len(sources)*valueBytes)
		closure := allocateClosure(len(sources))
		closure.prototype, closure.environment = prototype, f.function.environment
		for i := range sources {
			closure.upvalues[i] = sources[i].load(f)
		}
		if selfIndex >= 0 {
			closure.upvalues[selfIndex] = closure.value()
		}
		return closure.value()
	}
}
