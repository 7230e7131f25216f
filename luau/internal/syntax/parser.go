package syntax

import "fmt"

const (
	// MaxDepth bounds the nesting of blocks, expressions and types.
	MaxDepth = 1000
	// maxLocals bounds the variables that are in scope at once in one function.
	maxLocals = 200
)

// parser is a recursive-descent parser. It panics with an *Error at the first syntax error.
type parser struct {
	lexer        lexer
	token        token
	lookahead    *token
	previousLine int // The line on which the previous token ended.
	tokenEndLine int
	depth        int

	locals  []*Local          // The variables in scope, outermost first.
	visible map[string]*Local // The innermost variable of each name.
	functionState
}

// functionState is the part of the parser's state that each function literal starts afresh.
type functionState struct {
	function   *Function
	firstLocal int // The index in parser.locals of the function's first variable.
	loop       *loopState
	tokenCount int
}

type loopState struct{ firstContinue *Position }

// Parse returns source as a variadic function.
func Parse(source string) (chunk *Function, err *Error) {
	defer RecoverError(&err)
	p := &parser{lexer: newLexer(source), visible: map[string]*Local{}}
	p.function = &Function{Line: 1, IsVariadic: true}
	p.advance()
	p.function.Body = p.parseBlock()
	if p.token.kind != tokenEOF {
		panic(p.errorf("Expected <eof>, got %s", p.token))
	}
	return p.function, nil
}

func (p *parser) errorf(format string, args ...any) *Error {
	return Errorf(p.token.Position, format, args...)
}

// advance consumes the current token and returns it.
func (p *parser) advance() token {
	consumed := p.token
	if p.lookahead != nil {
		p.token, p.lookahead = *p.lookahead, nil
	} else {
		p.token = p.lexer.readToken()
	}
	p.previousLine, p.tokenEndLine = p.tokenEndLine, p.lexer.Line
	p.tokenCount++
	return consumed
}

// peekKind returns the kind of the token after the current one.
func (p *parser) peekKind() string {
	if p.lookahead == nil {
		p.lookahead = new(p.lexer.readToken())
	}
	return p.lookahead.kind
}

// accept consumes the current token if it is of the given kind.
func (p *parser) accept(kind string) bool {
	if p.token.kind != kind {
		return false
	}
	p.advance()
	return true
}

// isWord reports whether the current token is word, which is a keyword only in some contexts.
func (p *parser) isWord(word string) bool { return p.token.kind == tokenName && p.token.text == word }

func (p *parser) expect(kind, context string) token {
	if p.token.kind != kind {
		panic(p.errorf("Expected '%s' when parsing %s, got %s", kind, context, p.token))
	}
	return p.advance()
}

func (p *parser) expectName(context string) token {
	if p.token.kind != tokenName {
		panic(p.errorf("Expected identifier when parsing %s, got %s", context, p.token))
	}
	return p.advance()
}

// expectClosing consumes the token of the given kind that matches opening.
func (p *parser) expectClosing(kind string, opening token) {
	if p.accept(kind) {
		return
	}
	location := fmt.Sprintf("line %d", opening.Line)
	if opening.Line == p.token.Line {
		location = fmt.Sprintf("column %d", opening.Column(p.lexer.source))
	}
	panic(p.errorf("Expected '%s' (to close %s at %s), got %s", kind, opening, location, p.token))
}

// DepthError returns the error for nesting beyond MaxDepth.
func DepthError(position Position) *Error {
	return Errorf(position, "Exceeded allowed nesting depth of %d; simplify your code to make it compile", MaxDepth)
}

func (p *parser) increaseDepth() {
	if p.depth++; p.depth > MaxDepth {
		panic(DepthError(p.token.Position))
	}
}

func (p *parser) decreaseDepth() { p.depth-- }

// parseBinding parses `name` or `name: Type`. The variable is not in scope until declareLocals.
func (p *parser) parseBinding() *Local {
	name := p.expectName("variable name")
	if p.accept(":") {
		p.skipType()
	}
	return &Local{Position: name.Position, Name: name.text}
}

func (p *parser) parseBindings() []*Local {
	locals := []*Local{p.parseBinding()}
	for p.accept(",") {
		locals = append(locals, p.parseBinding())
	}
	return locals
}

func (p *parser) declareLocals(locals ...*Local) {
	for _, local := range locals {
		if len(p.locals)-p.firstLocal == maxLocals {
			panic(Errorf(local.Position, "Out of local registers when trying to allocate %s: exceeded limit %d", local.Name, maxLocals))
		}
		local.function, local.shadowed = p.function, p.visible[local.Name]
		p.visible[local.Name] = local
		p.locals = append(p.locals, local)
	}
}

// closeScope ends the scope of all variables but the first localCount.
func (p *parser) closeScope(localCount int) {
	for i := len(p.locals) - 1; i >= localCount; i-- {
		p.visible[p.locals[i].Name] = p.locals[i].shadowed
	}
	p.locals = p.locals[:localCount]
}

func (p *parser) resolveName(name token) Expression {
	local := p.visible[name.text]
	if local == nil {
		return &Global{name.Position, name.text}
	}
	if local.continueLine != 0 {
		panic(Errorf(name.Position, "Local %s used in the repeat..until condition is undefined because continue statement on line %d jumps over it",
			local.Name, local.continueLine))
	}
	if local.function != p.function {
		local.IsCaptured = true
	}
	return &Variable{name.Position, local}
}
