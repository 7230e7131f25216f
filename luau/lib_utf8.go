package luau

import (
	"unicode/utf8"

	"github.com/playshard/playshard/luau/internal/syntax"
)

var codesIterator = NewFunction("", iterateCodes)

func newUTF8Library() *Table {
	return newLibrary(map[string]GoFunction{
		"char":      utf8Char,
		"codepoint": utf8Codepoint,
		"codes":     func(f *Frame) []Value { return f.Return(codesIterator, String(f.CheckString(1)), Number(0)) },
		"len":       utf8Len,
		"offset":    utf8Offset,
	}, map[string]Value{"charpattern": String("[\x00-\x7F\xC2-\xF4][\x80-\xBF]*")})
}

// decodeCodePoint decodes the start of s. size is 0 if that is not valid UTF-8.
func decodeCodePoint(s string) (code, size int) {
	character, size := utf8.DecodeRuneInString(s)
	if character == utf8.RuneError && size == 1 {
		return 0, 0
	}
	return int(character), size
}

func isContinuationAt(s string, offset int) bool {
	return offset < len(s) && !utf8.RuneStart(s[offset])
}

func utf8Char(f *Frame) []Value {
	f.startText()
	for i := range f.argumentCount {
		code := f.CheckInt(i + 1)
		f.requireArgument(code >= 0 && code <= utf8.MaxRune, i+1, "value out of range")
		f.reserveText(utf8.UTFMax)
		f.text = syntax.AppendCodePoint(f.text, rune(code))
	}
	return f.returnText()
}

func utf8Codepoint(f *Frame) []Value {
	s := f.CheckString(1)
	first := resolveIndex(f.OptionalInt(2, 1), s)
	last := resolveIndex(f.OptionalInt(3, first), s)
	f.requireArgument(first >= 1, 2, "out of range")
	f.requireArgument(last <= len(s), 3, "out of range")
	if last-first >= maxUnpackCount {
		panic(f.Errorf("stack overflow (string slice too long)"))
	}
	results := f.reserveResults(max(0, last-first+1))[:0]
	for offset := first - 1; offset < last; {
		code, size := decodeCodePoint(s[offset:])
		if size == 0 {
			panic(f.Errorf("invalid UTF-8 code"))
		}
		results, offset = append(results, Integer(code)), offset+size
	}
	return results
}

func iterateCodes(f *Frame) []Value {
	s, offset := f.CheckString(1), f.OptionalInt(2, 0)
	if offset < 0 {
		return nil
	}
	for offset > 0 && isContinuationAt(s, offset) {
		f.ChargeSteps(1)
		offset++
	}
	if offset >= len(s) {
		return nil
	}
	code, size := decodeCodePoint(s[offset:])
	if size == 0 || isContinuationAt(s, offset+size) {
		panic(f.Errorf("invalid UTF-8 code"))
	}
	return f.Return(Integer(offset+1), Integer(code))
}

func utf8Len(f *Frame) []Value {
	s := f.CheckString(1)
	first, last := resolveIndex(f.OptionalInt(2, 1), s), resolveIndex(f.OptionalInt(3, -1), s)
	f.requireArgument(first >= 1 && first <= len(s)+1, 2, "initial position out of string")
	f.requireArgument(last <= len(s), 3, "final position out of string")
	f.ChargeSteps(max(0, last-first) / 8)
	count := 0
	for offset := first - 1; offset < last; count++ {
		_, size := decodeCodePoint(s[offset:])
		if size == 0 {
			return f.Return(Nil, Integer(offset+1))
		}
		offset += size
	}
	return f.returnInt(count)
}

func utf8Offset(f *Frame) []Value {
	s, count, defaultIndex := f.CheckString(1), f.CheckInt(2), 1
	if count < 0 {
		defaultIndex = len(s) + 1
	}
	start := resolveIndex(f.OptionalInt(3, defaultIndex), s) - 1
	f.requireArgument(start >= 0 && start <= len(s), 3, "position out of range")
	if count != 0 && isContinuationAt(s, start) {
		panic(f.Errorf("initial position is a continuation byte"))
	}
	offset, direction, remaining := start, -1, -count
	if count > 0 {
		direction, remaining = 1, count-1
	} else if count == 0 && start > 0 && isContinuationAt(s, start) {
		remaining = 1
	}
	for remaining > 0 && offset+direction >= 0 && offset+direction <= len(s) {
		if offset += direction; offset == 0 || !isContinuationAt(s, offset) {
			remaining--
		}
	}
	if f.ChargeSteps((offset - start) * direction / 8); remaining > 0 {
		return f.returnValue(Nil)
	}
	return f.returnInt(offset + 1)
}
