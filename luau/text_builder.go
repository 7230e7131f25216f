package luau

import (
	"strings"
	"unsafe"
)

// A frame builds one string at a time in Frame.text, where it counts towards the memory limit.

const (
	maxReusedTextBytes = 1024
	maxNumberTextBytes = 32
)

// singleBytes holds each string of length 1.
var singleBytes = func() (values [256]Value) {
	for i := range values {
		values[i] = String(string([]byte{byte(i)}))
	}
	return values
}()

// newString returns s, which the caller has just allocated, as a Value, and charges for it.
func (f *Frame) newString(s string) Value {
	f.ChargeMemory(len(s))
	return String(s)
}

// newSubstring returns s[start:end]. It copies a part of a long string, which would otherwise keep all of it in memory.
func (f *Frame) newSubstring(s string, start, end int) Value {
	switch {
	case end-start == 1:
		return singleBytes[s[start]]
	case len(s) <= maxShortString || end-start == len(s):
		return String(s[start:end])
	}
	f.ChargeMemory(end - start)
	return String(strings.Clone(s[start:end]))
}

func (f *Frame) startText() { f.text = f.text[:0] }

// reserveText makes room for byteCount more bytes.
func (f *Frame) reserveText(byteCount int) {
	if len(f.text)+byteCount > cap(f.text) {
		capacity := max(len(f.text)+byteCount, 2*cap(f.text), 64)
		f.ChargeMemory(capacity)
		f.text = append(make([]byte, 0, capacity), f.text...)
	}
}

func (f *Frame) writeText(s string) {
	f.reserveText(len(s))
	f.text = append(f.text, s...)
}

func (f *Frame) writeByte(c byte) {
	f.reserveText(1)
	f.text = append(f.text, c)
}

// writeValue writes v, which must be a string or a number.
func (f *Frame) writeValue(v Value) {
	if v.isNumber() {
		f.vm.stepsLeft -= formatSteps
		f.reserveText(maxNumberTextBytes)
		f.text = appendNumber(f.text, v.number())
	} else {
		f.writeText(v.text())
	}
}

// finishText returns what was written since startText.
func (f *Frame) finishText() Value {
	text := f.text
	if cap(text) <= maxReusedTextBytes {
		return f.newString(string(text))
	}
	f.text = nil
	return String(unsafe.String(unsafe.SliceData(text), len(text)))
}

func (f *Frame) returnText() []Value { return f.returnValue(f.finishText()) }
