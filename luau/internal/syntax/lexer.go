package syntax

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

// lexer splits source into tokens. It panics with an *Error on a malformed token.
type lexer struct {
	Position
	source string
	// braces has an element for each open '{': true if it starts an expression in an interpolated string.
	braces []bool
}

func newLexer(source string) lexer {
	l := lexer{source: source, Line: 1}
	if l.hasPrefix("\xff\xfe") || l.hasPrefix("\xfe\xff") {
		panic(Errorf(l.Position, "Source is encoded as UTF-16; expected UTF-8"))
	}
	if l.hasPrefix(byteOrderMark) {
		l.Offset = len(byteOrderMark)
	}
	return l
}

func (l *lexer) hasPrefix(prefix string) bool { return strings.HasPrefix(l.source[l.Offset:], prefix) }

// peekByte returns the byte at distance from the current offset, or 0 past the end.
func (l *lexer) peekByte(distance int) byte {
	if l.Offset+distance >= len(l.source) {
		return 0
	}
	return l.source[l.Offset+distance]
}

// readBytes consumes count bytes.
func (l *lexer) readBytes(count int) string {
	text := l.source[l.Offset : l.Offset+count]
	l.Offset += count
	l.Line += strings.Count(text, "\n")
	return text
}

// readWhile consumes the bytes that satisfy accept.
func (l *lexer) readWhile(accept func(byte) bool) string {
	count := 0
	for l.Offset+count < len(l.source) && accept(l.source[l.Offset+count]) {
		count++
	}
	return l.readBytes(count)
}

func isSpace(c byte) bool        { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool        { return c >= '0' && c <= '9' }
func isHexDigit(c byte) bool     { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f' }
func isNameStart(c byte) bool    { return c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z' }
func isAlphanumeric(c byte) bool { return isNameStart(c) || isDigit(c) }

func (l *lexer) skipSpaceAndComments() {
	for l.readWhile(isSpace); l.hasPrefix("--"); l.readWhile(isSpace) {
		start := l.Position
		l.Offset += 2
		if level := l.peekLongBracket(); level < 0 {
			l.readWhile(func(c byte) bool { return c != '\n' && c != '\r' })
		} else if _, closed := l.readLongString(level); !closed {
			panic(Errorf(start, "Unfinished comment; did you forget to close it?"))
		}
	}
}

func (l *lexer) readToken() token {
	l.skipSpaceAndComments()
	t := token{Position: l.Position}
	switch c := l.peekByte(0); {
	case l.Offset == len(l.source):
		t.kind = tokenEOF
	case isNameStart(c):
		t.kind, t.text = tokenName, l.readWhile(isAlphanumeric)
		if keywords[t.text] {
			t.kind = t.text
		}
	case isDigit(c) || c == '.' && isDigit(l.peekByte(1)):
		t.kind, t.number = tokenNumber, l.readNumber()
		t.text = l.source[t.Offset:l.Offset]
	case c == '"' || c == '\'':
		t.kind = tokenString
		t.text, _ = l.readQuoted(string(c))
	case c == '`':
		t.kind, t.text = l.readTemplatePart(tokenTemplateStart, tokenTemplateWhole)
	case c == '}' && len(l.braces) > 0 && l.braces[len(l.braces)-1]:
		l.braces = l.braces[:len(l.braces)-1]
		t.kind, t.text = l.readTemplatePart(tokenTemplateMiddle, tokenTemplateEnd)
	case l.peekLongBracket() >= 0:
		text, closed := l.readLongString(l.peekLongBracket())
		if !closed {
			panic(Errorf(t.Position, unfinishedString))
		}
		t.kind, t.text = tokenString, text
	default:
		t.kind, t.text = l.readOperator()
	}
	return t
}

func (l *lexer) readOperator() (kind, text string) {
	for _, operator := range operators {
		if operator[0] != l.peekByte(0) || !l.hasPrefix(operator) {
			continue
		}
		if operator == "{" {
			l.braces = append(l.braces, false)
		} else if operator == "}" && len(l.braces) > 0 {
			l.braces = l.braces[:len(l.braces)-1]
		}
		return operator, l.readBytes(len(operator))
	}
	_, size := utf8.DecodeRuneInString(l.source[l.Offset:])
	return tokenCharacter, l.readBytes(size)
}

func (l *lexer) readNumber() float64 {
	start := l.Position
	l.readWhile(func(c byte) bool { return isDigit(c) || c == '.' || c == '_' })
	if l.peekByte(0)|0x20 == 'e' && (l.peekByte(1) == '+' || l.peekByte(1) == '-') {
		l.Offset += 2
	}
	l.readWhile(isAlphanumeric)
	text := strings.ToLower(strings.ReplaceAll(l.source[start.Offset:l.Offset], "_", ""))

	number, err := strconv.ParseFloat(text, 64)
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0b") {
		var integer uint64
		integer, err = strconv.ParseUint(text, 0, 64)
		number = float64(integer)
	}
	if errors.Is(err, strconv.ErrSyntax) { // A number out of range saturates.
		panic(Errorf(start, "Malformed number"))
	}
	return number
}
