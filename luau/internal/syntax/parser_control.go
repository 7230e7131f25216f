package syntax

// parseCondition parses an expression, or `local name = expression`, which it declares in the current scope.
func (p *parser) parseCondition() Condition {
	if p.token.kind != "local" && (!p.isWord("const") || p.peekKind() != tokenName) {
		return Condition{Value: p.parseExpression()}
	}
	keyword := p.advance()
	local := p.parseBinding()
	local.isConst = keyword.text == "const"
	p.expect("=", "condition")
	condition := Condition{local, p.parseExpression()}
	p.declareLocals(local)
	return condition
}

func (p *parser) parseIf() Statement {
	statement := &If{Position: p.advance().Position}
	var opening token
	for hasMore := true; hasMore; hasMore = p.accept("elseif") {
		localCount := len(p.locals)
		statement.Conditions = append(statement.Conditions, p.parseCondition())
		opening = p.expect("then", "if statement")
		statement.Bodies = append(statement.Bodies, p.parseBlock())
		p.closeScope(localCount)
	}
	if p.token.kind == "else" {
		opening = p.advance()
		statement.Else = p.parseBlock()
	}
	p.expectClosing("end", opening)
	return statement
}

func (p *parser) parseConditional() Expression {
	conditional := &Conditional{Position: p.advance().Position}
	for hasMore := true; hasMore; hasMore = p.accept("elseif") {
		localCount := len(p.locals)
		conditional.Conditions = append(conditional.Conditions, p.parseCondition())
		p.expect("then", "if then else expression")
		conditional.Results = append(conditional.Results, p.parseExpression())
		p.closeScope(localCount)
	}
	p.expect("else", "if then else expression")
	conditional.Else = p.parseExpression()
	return conditional
}

func (p *parser) requireLoop(keyword token) {
	if p.loop == nil {
		panic(Errorf(keyword.Position, "%s statement must be inside a loop", keyword.text))
	}
}

// parseLoopBody parses `do ... end`, with locals in scope.
func (p *parser) parseLoopBody(context string, locals ...*Local) Block {
	opening := p.expect("do", context)
	enclosing := p.loop
	p.loop = &loopState{}
	body := p.parseBlock(locals...)
	p.loop = enclosing
	p.expectClosing("end", opening)
	return body
}

func (p *parser) parseWhile() Statement {
	localCount, firstToken := len(p.locals), p.tokenCount
	loop := &While{p.advance().Position, p.parseCondition(), p.parseLoopBody("while loop")}
	loop.Body.TokenCount = p.tokenCount - firstToken
	p.closeScope(localCount)
	return loop
}

func (p *parser) parseRepeat() Statement {
	localCount, firstToken, enclosing := len(p.locals), p.tokenCount, p.loop
	start := p.advance()
	p.loop = &loopState{}
	body := p.parseStatements()
	for _, local := range p.locals[localCount:] {
		if jump := p.loop.firstContinue; jump != nil && jump.Offset < local.Offset {
			local.continueLine = jump.Line
		}
	}
	p.loop = enclosing
	p.expectClosing("until", start)
	condition := p.parseExpression()
	body.TokenCount = p.tokenCount - firstToken
	p.closeScope(localCount)
	return &Repeat{start.Position, body, condition}
}

func (p *parser) parseFor() Statement {
	start := p.advance()
	locals := p.parseBindings()
	if len(locals) > 1 || !p.accept("=") {
		p.expect("in", "for loop")
		return &GenericFor{start.Position, locals, p.parseExpressions(), p.parseLoopBody("for loop", locals...)}
	}
	loop := &NumericFor{Position: start.Position, Local: locals[0], First: p.parseExpression(), Step: &Number{start.Position, 1}}
	p.expect(",", "index range")
	loop.Limit = p.parseExpression()
	if p.accept(",") {
		loop.Step = p.parseExpression()
	} else {
		loop.Local.loopLimit = findLoopLimit(loop)
	}
	loop.Body = p.parseLoopBody("for loop", loop.Local)
	return loop
}
