package syntax

import "strings"

func (p *parser) isBlockEnd() bool {
	switch p.token.kind {
	case tokenEOF, "end", "else", "elseif", "until":
		return true
	}
	return false
}

// parseBlock parses statements in a new scope that starts with locals.
func (p *parser) parseBlock(locals ...*Local) Block {
	localCount := len(p.locals)
	p.declareLocals(locals...)
	block := p.parseStatements()
	p.closeScope(localCount)
	return block
}

func (p *parser) parseStatements() Block {
	p.increaseDepth()
	defer p.decreaseDepth()
	var block Block
	firstToken := p.tokenCount
	for isLast := false; !isLast && !p.isBlockEnd(); {
		statement := p.parseStatement()
		p.accept(";")
		switch statement.(type) {
		case nil:
			continue
		case *Return, *Break, *Continue:
			isLast = true
		}
		block.Statements = append(block.Statements, statement)
	}
	block.TokenCount = p.tokenCount - firstToken
	return block
}

// parseStatement returns nil for a type declaration.
func (p *parser) parseStatement() Statement {
	if p.token.kind == "@" {
		p.skipAttributes()
		isLocal := p.token.kind == "local" || p.isWord("const")
		if p.token.kind != "function" && (!isLocal || p.peekKind() != "function") {
			panic(p.errorf("Expected a function declaration after attribute, got %s", p.token))
		}
	}
	switch start := p.token; start.kind {
	case "if":
		return p.parseIf()
	case "while":
		return p.parseWhile()
	case "for":
		return p.parseFor()
	case "repeat":
		return p.parseRepeat()
	case "function":
		return p.parseFunctionStatement()
	case "local":
		return p.parseDeclaration(p.advance())
	case "do":
		p.advance()
		body := p.parseBlock()
		p.expectClosing("end", start)
		return &Do{start.Position, body}
	case "return":
		p.advance()
		if p.isBlockEnd() || p.token.kind == ";" {
			return &Return{Position: start.Position}
		}
		return &Return{start.Position, p.parseExpressions()}
	case "break":
		p.requireLoop(p.advance())
		return &Break{start.Position}
	}
	return p.parseExpressionStatement()
}

// parseExpressionStatement parses a call, an assignment, or a statement that starts with a contextual keyword.
func (p *parser) parseExpressionStatement() Statement {
	start, firstToken := p.token, p.tokenCount
	first := p.parseSuffixed()
	if call, isCall := first.(*Call); isCall {
		return call
	}
	switch p.token.kind {
	case ",", "=":
		return p.parseAssignment(first)
	case "+=", "-=", "*=", "/=", "//=", "%=", "^=", "..=":
		p.markAssigned(first)
		operator := p.advance()
		return &CompoundAssign{operator.Position, strings.TrimSuffix(operator.kind, "="), first, p.parseExpression()}
	}
	if p.tokenCount == firstToken+1 {
		switch {
		case start.text == "continue":
			p.requireLoop(start)
			if p.loop.firstContinue == nil {
				p.loop.firstContinue = &start.Position
			}
			return &Continue{start.Position}
		case start.text == "const":
			return p.parseDeclaration(start)
		case start.text == "type", start.text == "export" && p.isWord("type") && p.accept(tokenName):
			p.skipTypeDeclaration()
			return nil
		case start.text == "export":
			panic(Errorf(start.Position, "'export' is supported only before 'type'; return a table from the module instead"))
		}
	}
	panic(Errorf(start.Position, "Incomplete statement: expected assignment or a function call"))
}

func (p *parser) parseAssignment(first Expression) Statement {
	targets := []Expression{first}
	for p.accept(",") {
		targets = append(targets, p.parseSuffixed())
	}
	for _, target := range targets {
		p.markAssigned(target)
	}
	equals := p.expect("=", "assignment")
	return &Assign{equals.Position, targets, p.parseExpressions()}
}

// markAssigned checks that target is assignable, and records the assignment on its variable.
func (p *parser) markAssigned(target Expression) {
	switch target := target.(type) {
	case *Global:
	case *Index:
		addSizeHint(target)
	case *Variable:
		if target.Local.isConst {
			panic(Errorf(target.Position, "Variable '%s' is constant and may not be reassigned", target.Local.Name))
		}
		target.Local.IsAssigned = true
	default:
		panic(Errorf(target.Start(), "Assigned expression must be a variable or a field"))
	}
}

// parseDeclaration parses what follows keyword, which is `local` or `const`.
func (p *parser) parseDeclaration(keyword token) Statement {
	isConst := keyword.text == "const"
	if p.token.kind == "function" {
		start := p.advance()
		name := p.expectName("variable name")
		local := &Local{Position: name.Position, Name: name.text, isConst: isConst}
		p.declareLocals(local)
		return &DeclareFunction{keyword.Position, local, p.parseFunctionBody(start, name.text)}
	}
	declare := &Declare{Position: keyword.Position, Locals: p.parseBindings()}
	if p.accept("=") {
		declare.Values = p.parseExpressions()
	}
	if isConst && len(declare.Values) < len(declare.Locals) && !EndsInMultipleValues(declare.Values) {
		panic(Errorf(keyword.Position, "Missing initializer in const declaration"))
	}
	for _, local := range declare.Locals {
		local.isConst = isConst
	}
	if len(declare.Locals) == 1 && len(declare.Values) == 1 {
		declare.Locals[0].emptyTable = findEmptyTable(declare.Values[0])
	}
	p.declareLocals(declare.Locals...)
	return declare
}

// EndsInMultipleValues reports whether the last of expressions is a call or `...`.
func EndsInMultipleValues(expressions []Expression) bool {
	if len(expressions) > 0 {
		switch expressions[len(expressions)-1].(type) {
		case *Call, *Vararg:
			return true
		}
	}
	return false
}

func (p *parser) parseFunctionStatement() Statement {
	start := p.advance()
	name := p.expectName("function name")
	target := p.resolveName(name)
	var parameters []*Local
	for parameters == nil && (p.token.kind == "." || p.token.kind == ":") {
		if p.advance().kind == ":" {
			parameters = []*Local{{Position: start.Position, Name: "self"}}
		}
		name = p.expectName("field name")
		target = &Index{name.Position, target, &String{name.Position, name.text}}
	}
	p.markAssigned(target)
	return &Assign{start.Position, []Expression{target}, []Expression{p.parseFunctionBody(start, name.text, parameters...)}}
}

// parseFunctionBody parses from the generic parameters to `end`. start is the `function` keyword.
func (p *parser) parseFunctionBody(start token, name string, implicitParameters ...*Local) *Function {
	function := &Function{Position: start.Position, Name: name, Parameters: implicitParameters}
	p.skipGenericParameters()
	opening := p.expect("(", "function")
	for hasMore := p.token.kind != ")"; hasMore; hasMore = p.accept(",") {
		if function.IsVariadic = p.accept("..."); function.IsVariadic {
			if p.accept(":") {
				p.skipTypeOrPack()
			}
			break
		}
		function.Parameters = append(function.Parameters, p.parseBinding())
	}
	p.expectClosing(")", opening)
	if p.accept(":") {
		p.skipTypeOrPack()
	}
	enclosing := p.functionState
	p.functionState = functionState{function: function, firstLocal: len(p.locals)}
	function.Body = p.parseBlock(function.Parameters...)
	p.functionState = enclosing
	p.expectClosing("end", start)
	return function
}
