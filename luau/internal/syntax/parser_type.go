package syntax

// skipTypeDeclaration consumes what follows `type`.
func (p *parser) skipTypeDeclaration() {
	if start := p.token; p.accept("function") {
		p.parseFunctionBody(start, p.expectName("type function name").text)
		return
	}
	p.expectName("type name")
	p.skipGenericParameters()
	p.expect("=", "type alias")
	p.skipType()
}

// skipGenericParameters consumes `<T, U = number, V...>`, if present.
func (p *parser) skipGenericParameters() {
	opening := p.token
	if !p.accept("<") {
		return
	}
	for hasMore := true; hasMore; hasMore = p.accept(",") {
		p.expectName("generic type name")
		p.accept("...")
		if p.accept("=") {
			p.skipTypeOrPack()
		}
	}
	p.expectClosing(">", opening)
}

// skipTypeArguments consumes `<number, ...string>`.
func (p *parser) skipTypeArguments() {
	opening := p.advance()
	for hasMore := p.token.kind != ">"; hasMore; hasMore = p.accept(",") {
		p.skipTypeOrPack()
	}
	p.expectClosing(">", opening)
}

// skipInstantiation consumes `<<number>>`, and reports whether it was present.
func (p *parser) skipInstantiation() bool {
	if p.token.kind != "<" || p.peekKind() != "<" {
		return false
	}
	opening := p.advance()
	p.skipTypeArguments()
	p.expectClosing(">", opening)
	return true
}

// skipTypeOrPack consumes a type, `...T`, `T...` or `(A, B)`.
func (p *parser) skipTypeOrPack() {
	if p.token.kind == tokenName && p.peekKind() == "..." {
		p.advance()
		p.advance()
		return
	}
	p.skipUnion(!p.accept("..."))
}

func (p *parser) skipType() { p.skipUnion(false) }

// skipUnion consumes types joined by '|' or '&'. If allowPack, it accepts a parenthesized list instead.
func (p *parser) skipUnion(allowPack bool) {
	p.increaseDepth()
	defer p.decreaseDepth()
	if p.token.kind != "|" && p.token.kind != "&" {
		p.skipSimpleType(allowPack)
	}
	for {
		if p.accept("|") || p.accept("&") {
			p.skipSimpleType(false)
		} else if !p.accept("?") {
			return
		}
	}
}

func (p *parser) skipSimpleType(allowPack bool) {
	switch p.token.kind {
	case "nil", "true", "false", tokenString:
		p.advance()
	case "{":
		p.skipTableType()
	case "(", "<":
		p.skipFunctionType(allowPack)
	case tokenName:
		if name := p.advance(); name.text == "typeof" && p.token.kind != "." {
			opening := p.expect("(", "typeof type")
			p.parseExpression()
			p.expectClosing(")", opening)
			return
		}
		if p.accept(".") {
			p.expectName("field name")
		}
		if p.token.kind == "<" {
			p.skipTypeArguments()
		}
	default:
		panic(p.errorf("Expected type, got %s", p.token))
	}
}

// skipFunctionType consumes a function type, a parenthesized type or, if allowPack, a parenthesized list.
func (p *parser) skipFunctionType(allowPack bool) {
	needsArrow := p.token.kind == "<"
	p.skipGenericParameters()
	opening := p.expect("(", "function parameters")
	typeCount := 0
	for hasMore := p.token.kind != ")"; hasMore; hasMore = p.accept(",") {
		if p.token.kind == tokenName && p.peekKind() == ":" {
			p.advance()
			p.advance()
			needsArrow = true
		}
		p.skipTypeOrPack()
		typeCount++
	}
	p.expectClosing(")", opening)
	if needsArrow || p.token.kind == "->" || typeCount != 1 && !allowPack {
		p.expect("->", "function type")
		p.skipTypeOrPack()
	}
}

func (p *parser) skipTableType() {
	opening := p.advance()
	for p.token.kind != "}" {
		if p.isWord("read") || p.isWord("write") {
			if next := p.peekKind(); next == tokenName || next == "[" || next == "{" || next == "(" {
				p.advance()
			}
		}
		if bracket := p.token; p.accept("[") {
			p.skipType()
			p.expectClosing("]", bracket)
			p.expect(":", "table field")
		} else if p.token.kind == tokenName && p.peekKind() == ":" {
			p.advance()
			p.advance()
		}
		p.skipType()
		if !p.accept(",") && !p.accept(";") {
			break
		}
	}
	p.expectClosing("}", opening)
}

// skipAttributes consumes any number of `@name` and `@[name arguments, ...]`.
func (p *parser) skipAttributes() {
	for p.accept("@") {
		opening := p.token
		if !p.accept("[") {
			p.skipAttributeName()
			continue
		}
		for hasMore := true; hasMore; hasMore = p.accept(",") {
			if p.skipAttributeName(); p.token.kind != "," && p.token.kind != "]" {
				p.increaseDepth()
				p.parseArguments()
				p.decreaseDepth()
			}
		}
		p.expectClosing("]", opening)
	}
}

func (p *parser) skipAttributeName() {
	if name := p.expectName("attribute"); name.text != "native" && name.text != "checked" && name.text != "deprecated" {
		panic(Errorf(name.Position, "Invalid attribute '@%s'", name.text))
	}
}
