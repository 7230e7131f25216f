// Package syntax parses Luau source into a syntax tree whose names are resolved to their declarations.
// Type annotations are checked for syntax and discarded.
package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Position locates a token in the source.
type Position struct {
	Offset int // In bytes, from 0.
	Line   int // From 1.
}

// Start returns p. Tree nodes embed a Position, and so have this method.
func (p Position) Start() Position { return p }

// Column returns the column of p in source, in characters, from 1.
func (p Position) Column(source string) int {
	lineStart := strings.LastIndexByte(source[:p.Offset], '\n') + 1
	return utf8.RuneCountInString(strings.TrimPrefix(source[lineStart:p.Offset], byteOrderMark)) + 1
}

// Error is a syntax error.
type Error struct {
	Position
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Errorf returns an Error at position.
func Errorf(position Position, format string, args ...any) *Error {
	return &Error{position, fmt.Sprintf(format, args...)}
}

// RecoverError is deferred by a function that reports a syntax error by panicking. It stores the error in result.
func RecoverError(result **Error) {
	switch recovered := recover().(type) {
	case nil:
	case *Error:
		*result = recovered
	default:
		panic(recovered)
	}
}

// The kind of a keyword or an operator is its own text. The other kinds are these.
const (
	tokenEOF       = "<eof>"
	tokenName      = "<name>"
	tokenNumber    = "<number>"
	tokenString    = "<string>"
	tokenCharacter = "<character>" // A character that starts no token.

	// The parts of an interpolated string: `start{ }middle{ }end`, or `whole` if it has no expression.
	tokenTemplateStart  = "<template start>"
	tokenTemplateMiddle = "<template middle>"
	tokenTemplateEnd    = "<template end>"
	tokenTemplateWhole  = "<template>"
)

var keywords = map[string]bool{
	"and": true, "break": true, "do": true, "else": true, "elseif": true, "end": true, "false": true,
	"for": true, "function": true, "if": true, "in": true, "local": true, "nil": true, "not": true,
	"or": true, "repeat": true, "return": true, "then": true, "true": true, "until": true, "while": true,
}

// operators is sorted by descending length, so the first match is the longest.
var operators = strings.Fields(`... ..= //= .. // == ~= <= >= += -= *= /= %= ^= -> ::
	( ) , . = { } [ ] : ; + - * / % ^ # < > ? | & @`)

type token struct {
	Position
	kind   string
	text   string // For a string, its value after escapes. Otherwise the source text.
	number float64
}

// String describes t for an error message.
func (t token) String() string {
	switch t.kind {
	case tokenEOF:
		return tokenEOF
	case tokenString, tokenTemplateStart, tokenTemplateWhole:
		return fmt.Sprintf("%.40q", t.text)
	case tokenTemplateMiddle, tokenTemplateEnd:
		return "'}'"
	case tokenCharacter:
		character, size := utf8.DecodeRuneInString(t.text)
		if character == utf8.RuneError && size == 1 {
			return "invalid UTF-8 sequence"
		}
		if character < ' ' || character > '~' {
			return fmt.Sprintf("Unicode character U+%x", character)
		}
	}
	return "'" + t.text + "'"
}
