package playshardv1

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
)

// This file recognizes JSON text that is valid and already compact, as nearly every value is, in one pass that
// copies nothing. Any other text goes to the library, which rewrites it or describes the error.
//
// Each skip function takes the text from the start of one element, and returns what follows the element.

// isCompactJSON reports whether text is one JSON value with no insignificant whitespace, nested at most
// MaxValueDepth levels deep. It does not check UTF-8.
func isCompactJSON(text string) bool {
	rest, ok := skipValue(text, MaxValueDepth)
	return ok && rest == ""
}

func skipValue(text string, maxDepth int) (rest string, ok bool) {
	if text == "" {
		return "", false
	}
	switch text[0] {
	case '"':
		return skipString(text)
	case '[':
		return skipContainer(text, ']', maxDepth)
	case '{':
		return skipContainer(text, '}', maxDepth)
	case 't':
		return strings.CutPrefix(text, "true")
	case 'f':
		return strings.CutPrefix(text, "false")
	case 'n':
		return strings.CutPrefix(text, "null")
	default:
		return skipNumber(text)
	}
}

func skipContainer(text string, closer byte, maxDepth int) (rest string, ok bool) {
	if maxDepth == 0 {
		return "", false
	}
	if rest, ok = cutByte(text[1:], closer); ok {
		return rest, true
	}
	for {
		if closer == '}' {
			if rest, ok = skipString(rest); !ok || !strings.HasPrefix(rest, ":") {
				return "", false
			}
			rest = rest[1:]
		}
		if rest, ok = skipValue(rest, maxDepth-1); !ok {
			return "", false
		}
		if rest, ok = cutByte(rest, ','); !ok {
			return cutByte(rest, closer)
		}
	}
}

func skipString(text string) (rest string, ok bool) {
	for rest, ok = cutByte(text, '"'); ok; rest, ok = skipEscape(rest) {
		if rest = rest[countPlainBytes(rest):]; !strings.HasPrefix(rest, `\`) {
			return cutByte(rest, '"')
		}
	}
	return "", false
}

// countPlainBytes returns the index of the first quote, backslash or control character, or else len(text).
func countPlainBytes(text string) (count int) {
	const ones = 0x0101010101010101
	for ; len(text)-count >= 8; count += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[count : count+8]))
		// Subtracting sets the top bit of the first byte that is below ' ', or that the XOR has made zero.
		if matches := ((word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) &^ word & (ones * 0x80); matches != 0 {
			return count + bits.TrailingZeros64(matches)/8
		}
	}
	for count < len(text) && text[count] >= ' ' && text[count] != '"' && text[count] != '\\' {
		count++
	}
	return count
}

func skipEscape(text string) (rest string, ok bool) {
	const unicodeLength = len(`\u0000`)
	switch {
	case len(text) >= 2 && strings.IndexByte(`"\/bfnrt`, text[1]) >= 0:
		return text[2:], true
	case len(text) >= unicodeLength && text[1] == 'u':
		_, err := strconv.ParseUint(text[2:unicodeLength], 16, 16)
		return text[unicodeLength:], err == nil
	default:
		return "", false
	}
}

func skipNumber(text string) (rest string, ok bool) {
	rest, _ = cutByte(text, '-')
	if rest, ok = cutByte(rest, '0'); !ok {
		rest, ok = skipDigits(rest)
	}
	if ok && strings.HasPrefix(rest, ".") {
		rest, ok = skipDigits(rest[1:])
	}
	if ok && rest != "" && (rest[0] == 'e' || rest[0] == 'E') {
		if rest, ok = cutByte(rest[1:], '+'); !ok {
			rest, _ = cutByte(rest, '-')
		}
		return skipDigits(rest)
	}
	return rest, ok
}

func skipDigits(text string) (rest string, ok bool) {
	count := 0
	for count < len(text) && text[count]-'0' <= 9 {
		count++
	}
	return text[count:], count > 0
}

// cutByte is strings.CutPrefix for one byte.
func cutByte(text string, prefix byte) (rest string, found bool) {
	if text != "" && text[0] == prefix {
		return text[1:], true
	}
	return text, false
}
