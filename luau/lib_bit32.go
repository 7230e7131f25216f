package luau

import (
	"math"
	"math/bits"
)

func newBit32Library() *Table {
	library := newLibrary(map[string]GoFunction{
		"band":    func(f *Frame) []Value { return f.returnNumber(f.reduceArguments(math.MaxUint32, andBits)) },
		"bor":     func(f *Frame) []Value { return f.returnNumber(f.reduceArguments(0, orBits)) },
		"btest":   func(f *Frame) []Value { return f.returnBool(f.reduceArguments(math.MaxUint32, andBits) != 0) },
		"bxor":    func(f *Frame) []Value { return f.returnNumber(f.reduceArguments(0, xorBits)) },
		"extract": bit32Extract,
		"replace": bit32Replace,
	}, nil)
	return addNumericFunctions(library, map[string]numericFunction{
		"arshift":  {binary: shiftRightArithmetic},
		"band":     {binary: andBits, isReduction: true},
		"bnot":     {unary: func(n float64) float64 { return float64(^toUint32(n)) }},
		"bor":      {binary: orBits, isReduction: true},
		"bxor":     {binary: xorBits, isReduction: true},
		"byteswap": {unary: func(n float64) float64 { return float64(bits.ReverseBytes32(toUint32(n))) }},
		"countlz":  {unary: func(n float64) float64 { return float64(bits.LeadingZeros32(toUint32(n))) }},
		"countrz":  {unary: func(n float64) float64 { return float64(bits.TrailingZeros32(toUint32(n))) }},
		"lrotate":  {binary: func(n, count float64) float64 { return float64(bits.RotateLeft32(toUint32(n), toInt(count))) }},
		"lshift":   {binary: func(n, count float64) float64 { return shiftLeft(n, toInt(count)) }},
		"rrotate":  {binary: func(n, count float64) float64 { return float64(bits.RotateLeft32(toUint32(n), -toInt(count))) }},
		"rshift":   {binary: func(n, count float64) float64 { return shiftLeft(n, -toInt(count)) }},
	})
}

func (f *Frame) checkUint32(position int) uint32 { return toUint32(f.CheckNumber(position)) }
func (f *Frame) returnUint32(n uint32) []Value   { return f.returnNumber(float64(n)) }

func andBits(a, b float64) float64 { return float64(toUint32(a) & toUint32(b)) }
func orBits(a, b float64) float64  { return float64(toUint32(a) | toUint32(b)) }
func xorBits(a, b float64) float64 { return float64(toUint32(a) ^ toUint32(b)) }

// shiftLeft shifts right if count is negative.
func shiftLeft(n float64, count int) float64 {
	if count < 0 {
		return float64(toUint32(n) >> -count)
	}
	return float64(toUint32(n) << count)
}

func shiftRightArithmetic(n, count float64) float64 {
	if toInt(count) < 0 {
		return shiftLeft(n, -toInt(count))
	}
	return float64(uint32(int32(toUint32(n)) >> toInt(count)))
}

// checkBitField reads a field's first bit at position and its width after it. The mask is not shifted.
func (f *Frame) checkBitField(position int) (firstBit int, mask uint32) {
	firstBit, width := f.CheckInt(position), f.OptionalInt(position+1, 1)
	f.requireArgument(firstBit >= 0, position, "field cannot be negative")
	f.requireArgument(width > 0, position+1, "width must be positive")
	if firstBit+width > 32 {
		panic(f.Errorf("trying to access non-existent bits"))
	}
	return firstBit, 1<<width - 1
}

func bit32Extract(f *Frame) []Value {
	n := f.checkUint32(1)
	firstBit, mask := f.checkBitField(2)
	return f.returnUint32(n >> firstBit & mask)
}

func bit32Replace(f *Frame) []Value {
	n, field := f.checkUint32(1), f.checkUint32(2)
	firstBit, mask := f.checkBitField(3)
	return f.returnUint32(n&^(mask<<firstBit) | field&mask<<firstBit)
}
