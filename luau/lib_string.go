package luau

import (
	"slices"
	"strings"
)

func newStringLibrary() *Table {
	return newLibrary(map[string]GoFunction{
		"byte":     stringByte,
		"char":     stringChar,
		"find":     stringFind,
		"format":   stringFormat,
		"gmatch":   stringGmatch,
		"gsub":     stringGsub,
		"len":      func(f *Frame) []Value { return f.returnInt(len(f.CheckString(1))) },
		"lower":    func(f *Frame) []Value { return f.flipCase('A', 'Z') },
		"match":    stringMatch,
		"pack":     stringPack,
		"packsize": stringPacksize,
		"rep":      stringRep,
		"reverse":  stringReverse,
		"split":    stringSplit,
		"sub":      stringSub,
		"unpack":   stringUnpack,
		"upper":    func(f *Frame) []Value { return f.flipCase('a', 'z') },
	}, nil)
}

// resolveIndex converts an index that counts from the end of s, if it is negative, to one that counts from 1.
func resolveIndex(index int, s string) int {
	if index < 0 {
		return max(0, len(s)+index+1)
	}
	return index
}

// resolveRange returns the offsets of the bytes first to last of s, clamped so that 0 <= start <= end <= len(s).
func resolveRange(first, last int, s string) (start, end int) {
	end = min(resolveIndex(last, s), len(s))
	return min(max(resolveIndex(first, s), 1)-1, end), end
}

func stringSub(f *Frame) []Value {
	s := f.CheckString(1)
	start, end := resolveRange(f.CheckInt(2), f.OptionalInt(3, -1), s)
	return f.returnValue(f.newSubstring(s, start, end))
}

func stringByte(f *Frame) []Value {
	s, first := f.CheckString(1), f.OptionalInt(2, 1)
	if f.argumentCount < 3 && first >= 1 && first <= len(s) {
		return f.returnInt(int(s[first-1]))
	}
	start, end := resolveRange(first, f.OptionalInt(3, first), s)
	if end-start >= maxUnpackCount {
		panic(f.Errorf("stack overflow (string slice too long)"))
	}
	results := f.reserveResults(end - start)
	for i := range results {
		results[i] = Integer(int(s[start+i]))
	}
	return results
}

func stringChar(f *Frame) []Value {
	f.startText()
	for i := range f.argumentCount {
		code := f.CheckInt(i + 1)
		f.requireArgument(code >= 0 && code <= 255, i+1, "invalid value")
		f.writeByte(byte(code))
	}
	if len(f.text) == 1 {
		return f.returnValue(singleBytes[f.text[0]])
	}
	return f.returnText()
}

// copyArgument starts the frame's text as a copy of argument 1.
func (f *Frame) copyArgument() []byte {
	f.startText()
	f.writeText(f.CheckString(1))
	f.ChargeSteps(len(f.text) / 16)
	return f.text
}

// flipCase returns argument 1 with the case of the ASCII letters from low to high changed.
func (f *Frame) flipCase(low, high byte) []Value {
	for i, c := range f.copyArgument() {
		if c >= low && c <= high {
			f.text[i] ^= 'a' ^ 'A'
		}
	}
	return f.returnText()
}

func stringReverse(f *Frame) []Value {
	slices.Reverse(f.copyArgument())
	return f.returnText()
}

func stringRep(f *Frame) []Value {
	s, count := f.CheckString(1), max(0, f.CheckInt(2))
	f.ChargeMemory(len(s) * count)
	return f.returnValue(String(strings.Repeat(s, count)))
}

// indexText is strings.Index, with a charge for the bytes that it reads.
func (f *Frame) indexText(s, needle string) int {
	index := strings.Index(s, needle)
	if index >= 0 {
		s = s[:index+len(needle)]
	}
	f.ChargeSteps(len(s) / 16)
	return index
}

func stringSplit(f *Frame) []Value {
	s, separator := f.CheckString(1), f.OptionalString(2, ",")
	count := len(s)
	if separator != "" {
		count = strings.Count(s, separator) + 1
	}
	f.ChargeSteps(count + len(s)/16)
	parts, start := f.newTable(count, 0), 0
	for i := range parts.array {
		end := len(s)
		if separator == "" {
			end = start + 1
		} else if i < count-1 {
			end = start + strings.Index(s[start:], separator)
		}
		parts.array[i], start = f.newSubstring(s, start, end), end+len(separator)
	}
	return f.returnValue(parts.Value())
}
