package syntax

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

const unfinishedString = "Malformed string; did you forget to finish it?"

// peekLongBracket returns the number of '=' in the opening long bracket at the current offset, or -1 if there is none.
func (l *lexer) peekLongBracket() int {
	if l.peekByte(0) != '[' {
		return -1
	}
	level := 0
	for l.peekByte(level+1) == '=' {
		level++
	}
	if l.peekByte(level+1) != '[' {
		return -1
	}
	return level
}

func (l *lexer) readLongString(level int) (text string, closed bool) {
	l.Offset += level + 2
	length := strings.Index(l.source[l.Offset:], "]"+strings.Repeat("=", level)+"]")
	if length < 0 {
		return "", false
	}
	text = strings.ReplaceAll(l.readBytes(length), "\r\n", "\n")
	l.Offset += level + 2
	return strings.TrimPrefix(text, "\n"), true
}

// readTemplatePart reads literal text of an interpolated string. Its kind is openKind if an expression follows.
func (l *lexer) readTemplatePart(openKind, closedKind string) (kind, text string) {
	text, terminator := l.readQuoted("`{")
	if terminator == '`' {
		return closedKind, text
	}
	if l.peekByte(0) == '{' {
		panic(Errorf(l.Position, `Double braces are not permitted within interpolated strings; did you mean '\{'?`))
	}
	l.braces = append(l.braces, true)
	return openKind, text
}

// readQuoted consumes an opening delimiter, then text up to and including one of terminators.
func (l *lexer) readQuoted(terminators string) (text string, terminator byte) {
	start := l.Position
	l.Offset++
	var value []byte
	for {
		c := l.peekByte(0)
		switch {
		case l.Offset == len(l.source) || c == '\n' || c == '\r':
			if l.source[start.Offset] == '}' {
				panic(Errorf(start, "Malformed interpolated string; did you forget to add a '`'?"))
			}
			panic(Errorf(start, unfinishedString))
		case strings.IndexByte(terminators, c) >= 0:
			l.Offset++
			return string(value), c
		case c == '\\' && l.Offset+1 < len(l.source):
			value = l.appendEscape(value)
		default:
			value = append(value, c)
			l.Offset++
		}
	}
}

// appendEscape consumes an escape sequence and appends its bytes to value.
func (l *lexer) appendEscape(value []byte) []byte {
	start := l.Position
	l.Offset++
	if isDigit(l.peekByte(0)) {
		code := 0
		for count := 0; count < 3 && isDigit(l.peekByte(0)); count++ {
			code = code*10 + int(l.readBytes(1)[0]-'0')
		}
		requireValidEscape(start, code <= 255)
		return append(value, byte(code))
	}
	switch c := l.readBytes(1)[0]; c {
	case 'a', 'b', 'f', 'n', 'r', 't', 'v':
		return append(value, "\a\b\f\n\r\t\v"[strings.IndexByte("abfnrtv", c)])
	case '\r':
		if l.peekByte(0) == '\n' {
			l.readBytes(1)
		}
		return append(value, '\n')
	case 'z':
		l.readWhile(isSpace)
		return value
	case 'x':
		requireValidEscape(start, isHexDigit(l.peekByte(0)) && isHexDigit(l.peekByte(1)))
		code, _ := strconv.ParseUint(l.readBytes(2), 16, 8)
		return append(value, byte(code))
	case 'u':
		requireValidEscape(start, l.peekByte(0) == '{')
		l.Offset++
		code, err := strconv.ParseUint(l.readWhile(isHexDigit), 16, 32)
		requireValidEscape(start, err == nil && code <= utf8.MaxRune && l.peekByte(0) == '}')
		l.Offset++
		return AppendCodePoint(value, rune(code))
	default:
		return append(value, c)
	}
}

func requireValidEscape(start Position, isValid bool) {
	if !isValid {
		panic(Errorf(start, "String literal contains malformed escape sequence"))
	}
}

// AppendCodePoint is utf8.AppendRune, except that it encodes surrogates, as Luau does.
func AppendCodePoint(text []byte, code rune) []byte {
	if code >= 0xD800 && code <= 0xDFFF {
		return append(text, 0xED, 0x80|byte(code>>6)&0x3F, 0x80|byte(code)&0x3F)
	}
	return utf8.AppendRune(text, code)
}
