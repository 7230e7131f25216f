package opencloud

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// quotedPattern matches a string in either kind of quotes.
const quotedPattern = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

// filterTerm matches a field, an operator, an operand, and what joins them to the next term.
var filterTerm = regexp.MustCompile(`(?s)^\s*(id|sortKey)\s*([<>])\s*(` + quotedPattern + `|[-0-9][-+.0-9eE]*)\s*(&&|$)`)

// parseFilter reads the subset of CEL that bounds a sorted map's listing:
//
//	filter = term { "&&" term }
//	term   = ( "id" | "sortKey" ) ( "<" | ">" ) ( string | number )
//
// The ">" terms together are one position, the lower bound, and the "<" terms the upper one.
func parseFilter(filter string) (lower, upper *pb.Bound, err error) {
	if strings.TrimSpace(filter) == "" {
		return nil, nil, nil
	}
	lower, upper = &pb.Bound{}, &pb.Bound{}
	for rest, more := filter, true; more; {
		parts := filterTerm.FindStringSubmatch(rest)
		if parts == nil {
			return nil, nil, fmt.Errorf(`expected terms such as id > "a" or sortKey < 7, joined by &&, not %s`, quoteExcerpt(rest))
		}
		bound := lower
		if parts[2] == "<" {
			bound = upper
		}
		if err := addBoundTerm(bound, parts[1], parts[3]); err != nil {
			return nil, nil, err
		}
		rest, more = rest[len(parts[0]):], parts[4] != ""
	}
	return lower, upper, nil
}

// addBoundTerm adds one term to a bound.
func addBoundTerm(bound *pb.Bound, field, operand string) error {
	if field == "id" && bound.Key != nil || field == "sortKey" && bound.SortKey != nil {
		return fmt.Errorf("%s appears twice with the same operator", field)
	}
	text, key, ok := parseOperand(operand)
	if !ok {
		return fmt.Errorf("%s is neither a valid string nor a valid number", quoteExcerpt(operand))
	}
	if field == "id" {
		bound.Key = &text
	} else {
		bound.SortKey = key
	}
	return nil
}

// parseOperand returns an operand as an id, where a number is taken as its text, and as a sort key.
func parseOperand(operand string) (text string, key *pb.SortKey, ok bool) {
	if operand[0] == '"' || operand[0] == '\'' {
		text, ok = unescapeFilterString(operand)
		return text, newTextKey(text), ok
	}
	number, ok := parseNumber(operand)
	return operand, newNumberKey(number), ok
}

// unescapeFilterString decodes a quoted string. Clients quote with a JSON encoder or by hand, so it takes the
// escapes of both JSON and CEL.
func unescapeFilterString(quoted string) (string, bool) {
	if !utf8.ValidString(quoted) {
		return "", false
	}
	if text, ok := unquoteJSONString([]byte(quoted)); ok {
		return text, true
	}
	var text strings.Builder
	for rest := quoted[1 : len(quoted)-1]; rest != ""; {
		if len(rest) > 1 && rest[0] == '\\' && strings.IndexByte("\"'`?/", rest[1]) >= 0 {
			text.WriteByte(rest[1])
			rest = rest[2:]
			continue
		}
		char, _, tail, err := strconv.UnquoteChar(rest, 0)
		if err != nil {
			return "", false
		}
		text.WriteRune(char)
		rest = tail
	}
	return text.String(), true
}
