package luau

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const whitespace = " \t\n\v\f\r"

// appendNumber appends the shortest text that parses back to n.
func appendNumber(text []byte, n float64) []byte {
	switch magnitude := math.Abs(n); {
	case magnitude >= 1 && magnitude < 1<<53 && float64(int64(n)) == n:
		return strconv.AppendInt(text, int64(n), 10)
	case math.IsNaN(n):
		return append(text, "nan"...)
	case math.IsInf(n, 1):
		return append(text, "inf"...)
	case math.IsInf(n, -1):
		return append(text, "-inf"...)
	case n == 0 || magnitude >= 1e-6 && magnitude < 1e21:
		return strconv.AppendFloat(text, n, 'f', -1, 64)
	}
	return strconv.AppendFloat(text, n, 'e', -1, 64)
}

func formatNumber(n float64) string { return string(appendNumber(make([]byte, 0, 32), n)) }

// parseNumber accepts what C's strtod does, with surrounding whitespace.
func parseNumber(text string) (float64, bool) {
	if integer, err := strconv.ParseUint(text, 10, 53); err == nil {
		return float64(integer), true
	}
	text = strings.ToLower(strings.Trim(text, whitespace))
	switch {
	case strings.Contains(text, "_"):
		return 0, false
	case text == "-nan" || text == "+nan":
		return math.NaN(), true
	case strings.Contains(text, "0x") && !strings.Contains(text, "p"):
		text += "p0"
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, !errors.Is(err, strconv.ErrSyntax)
}

// toNumber returns v if it is a number, or a string that holds one.
func (f *Frame) toNumber(v Value) (float64, bool) {
	if v.isString() {
		f.ChargeSteps(len(v.text()))
		return parseNumber(v.text())
	}
	return v.AsNumber()
}

// toText returns v if it is a string, or the text of v if it is a number.
func toText(v Value) (string, bool) {
	if v.isNumber() {
		return formatNumber(v.number()), true
	}
	return v.AsString()
}

// toInt truncates n and saturates it to 32 bits, the same way on every processor. NaN gives the minimum.
func toInt(n float64) int {
	switch {
	case n >= math.MaxInt32:
		return math.MaxInt32
	case n > math.MinInt32:
		return int(n)
	}
	return math.MinInt32
}

// toInt64 is toInt for 64 bits.
func toInt64(n float64) int64 {
	switch {
	case n >= 1<<63:
		return math.MaxInt64
	case n > math.MinInt64:
		return int64(n)
	}
	return math.MinInt64
}

// toUint32 truncates n and wraps it modulo 2^32.
func toUint32(n float64) uint32 { return uint32(toInt64(n)) }

// String returns v as tostring does, except that it calls no metamethod and gives only the type name of an object.
func (v Value) String() string {
	switch v.Type() {
	case TypeBoolean:
		return strconv.FormatBool(v.IsTruthy())
	case TypeNumber:
		return formatNumber(v.number())
	case TypeString:
		return v.text()
	case TypeVector:
		vector, _ := v.AsVector()
		return formatNumber(float64(vector[0])) + ", " + formatNumber(float64(vector[1])) + ", " + formatNumber(float64(vector[2]))
	}
	return v.TypeName()
}

// ToString returns v as tostring does.
func (f *Frame) ToString(v Value) string {
	if !v.isString() {
		f.ChargeSteps(formatSteps)
	}
	object := v.getHeader()
	if object == nil {
		return v.String()
	}
	if handler := getMetamethod(v, keyTostring); !handler.IsNil() {
		text, ok := toText(f.callMetamethod(handler, v))
		if !ok {
			panic(f.Errorf("'__tostring' must return a string"))
		}
		return text
	}
	if object.mark == sharedMark {
		return fmt.Sprintf("%s: 0x%016x", v.TypeName(), f.vm.getSharedID(object))
	}
	if object.id == 0 {
		object.id = f.vm.allocateID()
	}
	return fmt.Sprintf("%s: 0x%016x", v.TypeName(), object.id)
}

func (vm *VM) allocateID() uint32 {
	vm.lastID++
	return vm.lastID
}

// getSharedID returns the ID that this VM gives to a shared object, whose header it may not write.
func (vm *VM) getSharedID(object *header) uint32 {
	if vm.sharedIDs[object] == 0 {
		vm.sharedIDs[object] = vm.allocateID()
	}
	return vm.sharedIDs[object]
}
