package playshardv1

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// shortEscapes has the characters that JSON writes as a backslash and one more.
var shortEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

// minimizeEscapes returns valid JSON text with each escape in its shortest spelling. Encoders differ in
// what they escape, and a limit on size must not depend on which one a caller uses.
func minimizeEscapes(text string) string {
	if !strings.Contains(text, `\u`) && !strings.Contains(text, `\/`) {
		return text
	}
	var out strings.Builder
	for {
		at := strings.IndexByte(text, '\\')
		if at < 0 {
			out.WriteString(text)
			return out.String()
		}
		out.WriteString(text[:at])
		text = text[at:]
		char, size := decodeEscape(text)
		switch {
		case char > '\\' || char >= ' ' && shortEscapes[char] == "":
			out.WriteRune(char)
		case shortEscapes[char] != "":
			out.WriteString(shortEscapes[char])
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
}

// decodeEscape reads the escape that text starts with. It returns -1 for one that is short already, or
// is half of a surrogate pair.
func decodeEscape(text string) (char rune, size int) {
	const long = len(`\u0000`)
	parseHex := func(at int) rune {
		n, _ := strconv.ParseUint(text[at+2:at+long], 16, 16) // The text is valid JSON.
		return rune(n)
	}
	switch {
	case text[1] == '/':
		return '/', 2
	case text[1] != 'u':
		return -1, 2
	}
	if char = parseHex(0); !utf16.IsSurrogate(char) {
		return char, long
	}
	if strings.HasPrefix(text[long:], `\u`) {
		if char = utf16.DecodeRune(char, parseHex(long)); char != utf8.RuneError {
			return char, 2 * long
		}
	}
	return -1, long
}
