package syntax

import "strings"

const unaryPrecedence = 7

var binaryPrecedence = map[string]int{
	"or": 1, "and": 2,
	"<": 3, "<=": 3, ">": 3, ">=": 3, "==": 3, "~=": 3,
	"..": 4,
	"+":  5, "-": 5,
	"*": 6, "/": 6, "//": 6, "%": 6,
	"^": 8,
}

// foreignOperators pairs operators of other languages with Luau's. A prefix follows the longer operator.
var foreignOperators = [][2]string{{"!=", "~="}, {"!", "not"}, {"&&", "and"}, {"||", "or"}}

func (p *parser) parseExpressions() []Expression {
	expressions := []Expression{p.parseExpression()}
	for p.accept(",") {
		expressions = append(expressions, p.parseExpression())
	}
	return expressions
}

func (p *parser) parseExpression() Expression { return p.parseBinary(1) }

// parseBinary parses an expression whose binary operators have at least minPrecedence.
func (p *parser) parseBinary(minPrecedence int) Expression {
	p.increaseDepth()
	defer p.decreaseDepth()
	p.rejectForeignOperator()
	var left Expression
	if kind := p.token.kind; kind == "not" || kind == "-" || kind == "#" {
		left = &Unary{p.advance().Position, kind, p.parseBinary(unaryPrecedence)}
	} else if left = p.parseOperand(); p.accept("::") {
		p.skipType()
		left = &Group{left.Start(), left}
	}
	for binaryPrecedence[p.token.kind] >= minPrecedence {
		operator := p.advance()
		rightPrecedence := binaryPrecedence[operator.kind]
		if isRightAssociative := operator.kind == ".." || operator.kind == "^"; !isRightAssociative {
			rightPrecedence++
		}
		left = &Binary{operator.Position, operator.kind, left, p.parseBinary(rightPrecedence)}
	}
	p.rejectForeignOperator()
	return left
}

func (p *parser) rejectForeignOperator() {
	for _, pair := range foreignOperators {
		if strings.HasPrefix(p.lexer.source[p.token.Offset:], pair[0]) {
			panic(p.errorf("Unexpected '%s'; did you mean '%s'?", pair[0], pair[1]))
		}
	}
}

func (p *parser) parseOperand() Expression {
	switch start := p.token; start.kind {
	case "nil":
		return &Nil{p.advance().Position}
	case "true", "false":
		return &Boolean{p.advance().Position, start.kind == "true"}
	case tokenNumber:
		return &Number{p.advance().Position, start.number}
	case tokenString, tokenTemplateWhole:
		return &String{p.advance().Position, start.text}
	case tokenTemplateStart:
		return p.parseTemplate()
	case "...":
		if !p.function.IsVariadic {
			panic(p.errorf("Cannot use '...' outside of a vararg function"))
		}
		return &Vararg{p.advance().Position}
	case "{":
		return p.parseTable()
	case "if":
		return p.parseConditional()
	case "@", "function":
		p.skipAttributes()
		return p.parseFunctionBody(p.expect("function", "attribute"), "")
	}
	return p.parseSuffixed()
}

func (p *parser) parseTemplate() Expression {
	template := &Template{Position: p.token.Position}
	for {
		literal := p.advance()
		if literal.text != "" {
			template.Parts = append(template.Parts, &String{literal.Position, literal.text})
		}
		if literal.kind == tokenTemplateEnd {
			return template
		}
		if p.isTemplateContinuation() {
			panic(p.errorf("Malformed interpolated string, expected expression inside '{}'"))
		}
		template.Parts = append(template.Parts, p.parseExpression())
		if !p.isTemplateContinuation() {
			panic(p.errorf("Malformed interpolated string; did you forget to add a '}'?"))
		}
	}
}

func (p *parser) isTemplateContinuation() bool {
	return p.token.kind == tokenTemplateMiddle || p.token.kind == tokenTemplateEnd
}

// parseSuffixed parses a name or a parenthesized expression, and the indexes and calls that follow it.
func (p *parser) parseSuffixed() Expression {
	var result Expression
	if opening := p.token; p.accept("(") {
		result = &Group{opening.Position, p.parseExpression()}
		p.expectClosing(")", opening)
	} else {
		result = p.resolveName(p.expectName("expression"))
	}
	for {
		switch suffix := p.token; {
		case p.accept("."):
			name := p.expectName("field name")
			result = &Index{name.Position, result, &String{name.Position, name.text}}
		case p.accept("["):
			result = &Index{suffix.Position, result, p.parseExpression()}
			p.expectClosing("]", suffix)
		case p.accept(":"):
			name := p.expectName("method name")
			p.skipInstantiation()
			result = &Call{name.Position, result, name.text, p.parseArguments()}
		case suffix.kind == "(" || suffix.kind == "{" || suffix.kind == tokenString:
			position := Position{suffix.Offset, p.previousLine}
			result = &Call{position, result, "", p.parseArguments()}
		case !p.skipInstantiation():
			return result
		}
	}
}

func (p *parser) parseArguments() (arguments []Expression) {
	opening := p.token
	switch {
	case opening.kind == "{" || opening.kind == tokenString:
		return []Expression{p.parseOperand()}
	case opening.kind != "(":
		panic(p.errorf("Expected '(', '{' or <string> when parsing function call, got %s", opening))
	case opening.Line != p.previousLine:
		panic(p.errorf("Ambiguous syntax: this looks like an argument list for a function call, " +
			"but could also be a start of new statement; use ';' to separate statements"))
	}
	if p.advance(); p.token.kind != ")" {
		arguments = p.parseExpressions()
	}
	p.expectClosing(")", opening)
	return arguments
}

func (p *parser) parseTable() Expression {
	opening := p.advance()
	table := &Table{Position: opening.Position}
	for p.token.kind != "}" {
		table.Fields = append(table.Fields, p.parseField())
		if p.accept(",") || p.accept(";") {
			continue
		}
		if p.token.kind == tokenName || p.token.kind == "[" {
			panic(p.errorf("Expected ',' after table constructor element"))
		}
		break
	}
	p.expectClosing("}", opening)
	return table
}

func (p *parser) parseField() (field Field) {
	start := p.token
	switch {
	case p.accept("["):
		field.Key = p.parseExpression()
		p.expectClosing("]", start)
	case start.kind == tokenName && p.peekKind() == "=":
		field.Key = &String{p.advance().Position, start.text}
	default:
		return Field{Value: p.parseExpression()}
	}
	p.expect("=", "table field")
	field.Value = p.parseExpression()
	if function, isFunction := field.Value.(*Function); isFunction && start.kind == tokenName {
		function.Name = start.text
	}
	return field
}
