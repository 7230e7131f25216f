package playshardv1

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"sync"
	"unicode/utf8"
)

// MaxValueDepth is how deeply a value's arrays and objects may nest.
const MaxValueDepth = 200

var bufferPool = sync.Pool{New: func() any { return new([]byte) }}

// verbatimOptions accepts what encoding/json does, half of an escaped surrogate pair included, and rewrites no string.
var verbatimOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)}

// MarshalOptions are for JSON output that embeds stored values as jsontext.Value. A compact value is
// written byte for byte, and map keys are sorted.
var MarshalOptions = json.JoinOptions(json.JoinOptions(verbatimOptions...), json.Deterministic(true))

// CompactJSON returns JSON text without its insignificant whitespace, and otherwise as it was sent.
// Its error is an InvalidRequest about field.
func CompactJSON(field, text string) (string, *Error) {
	if !utf8.ValidString(text) {
		return "", Invalidf("%s is not valid UTF-8", field)
	}
	if isCompactJSON(text) {
		return text, nil
	}
	if nestsDeeperThan(text, MaxValueDepth) {
		return "", newLimitError(Status_InvalidRequest, MaxValueDepth, "%s nests more than %d levels deep", field, MaxValueDepth)
	}
	compact := bufferPool.Get().(*[]byte)
	defer bufferPool.Put(compact)
	var err error
	if *compact, err = jsontext.AppendFormat((*compact)[:0], text, verbatimOptions...); err != nil {
		return "", Invalidf("%s is not JSON: %.200s", field, strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	if len(*compact) < len(text) {
		return string(*compact), nil
	}
	return text, nil
}

func nestsDeeperThan(text string, limit int) bool {
	if len(text) <= limit || strings.Count(text, "[")+strings.Count(text, "{") <= limit {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= limit; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > limit
}
