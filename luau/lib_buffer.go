package luau

import (
	"encoding/binary"
	"math"
)

func newBufferLibrary() *Table {
	order := binary.LittleEndian
	write8 := wrapBufferWriter(1, func(b []byte, n float64) { b[0] = byte(toUint32(n)) })
	write16 := wrapBufferWriter(2, func(b []byte, n float64) { order.PutUint16(b, uint16(toUint32(n))) })
	write32 := wrapBufferWriter(4, func(b []byte, n float64) { order.PutUint32(b, toUint32(n)) })
	return newLibrary(map[string]GoFunction{
		"copy":        bufferCopy,
		"create":      bufferCreate,
		"fill":        bufferFill,
		"fromstring":  bufferFromstring,
		"len":         func(f *Frame) []Value { return f.returnInt(len(f.checkBuffer(1))) },
		"readbits":    bufferReadbits,
		"readf32":     wrapBufferReader(4, func(b []byte) float64 { return float64(math.Float32frombits(order.Uint32(b))) }),
		"readf64":     wrapBufferReader(8, func(b []byte) float64 { return math.Float64frombits(order.Uint64(b)) }),
		"readi8":      wrapBufferReader(1, func(b []byte) float64 { return float64(int8(b[0])) }),
		"readi16":     wrapBufferReader(2, func(b []byte) float64 { return float64(int16(order.Uint16(b))) }),
		"readi32":     wrapBufferReader(4, func(b []byte) float64 { return float64(int32(order.Uint32(b))) }),
		"readstring":  bufferReadstring,
		"readu8":      wrapBufferReader(1, func(b []byte) float64 { return float64(b[0]) }),
		"readu16":     wrapBufferReader(2, func(b []byte) float64 { return float64(order.Uint16(b)) }),
		"readu32":     wrapBufferReader(4, func(b []byte) float64 { return float64(order.Uint32(b)) }),
		"tostring":    func(f *Frame) []Value { return f.returnBytes(f.checkBuffer(1)) },
		"writebits":   bufferWritebits,
		"writef32":    wrapBufferWriter(4, func(b []byte, n float64) { order.PutUint32(b, math.Float32bits(float32(n))) }),
		"writef64":    wrapBufferWriter(8, func(b []byte, n float64) { order.PutUint64(b, math.Float64bits(n)) }),
		"writei8":     write8,
		"writei16":    write16,
		"writei32":    write32,
		"writestring": bufferWritestring,
		"writeu8":     write8,
		"writeu16":    write16,
		"writeu32":    write32,
	}, nil)
}

const bufferRangeMessage = "buffer access out of bounds"

func (f *Frame) checkBuffer(position int) []byte {
	return f.CheckType(position, TypeBuffer).AsBuffer().Bytes
}

// sliceBuffer returns count bytes of buffer from offset, or raises an error.
func (f *Frame) sliceBuffer(buffer []byte, offset, count int) []byte {
	if offset < 0 || count < 0 || offset+count > len(buffer) {
		panic(f.Errorf(bufferRangeMessage))
	}
	f.chargeScan(count)
	return buffer[offset : offset+count]
}

func wrapBufferReader(size int, decode func([]byte) float64) GoFunction {
	return func(f *Frame) []Value {
		return f.returnNumber(decode(f.sliceBuffer(f.checkBuffer(1), f.CheckInt(2), size)))
	}
}

func wrapBufferWriter(size int, encode func([]byte, float64)) GoFunction {
	return func(f *Frame) []Value {
		buffer, offset, n := f.checkBuffer(1), f.CheckInt(2), f.CheckNumber(3)
		encode(f.sliceBuffer(buffer, offset, size), n)
		return nil
	}
}

func (f *Frame) returnBytes(bytes []byte) []Value {
	f.ChargeMemory(len(bytes))
	return f.returnValue(String(string(bytes)))
}

func bufferCreate(f *Frame) []Value {
	size := f.CheckInt(1)
	f.requireArgument(size >= 0, 1, "size")
	f.ChargeMemory(objectBytes + size)
	return f.returnValue((&Buffer{Bytes: make([]byte, size)}).Value())
}

func bufferFromstring(f *Frame) []Value {
	text := f.CheckString(1)
	f.ChargeMemory(objectBytes + len(text))
	return f.returnValue((&Buffer{Bytes: []byte(text)}).Value())
}

func bufferReadstring(f *Frame) []Value {
	buffer, offset, count := f.checkBuffer(1), f.CheckInt(2), f.CheckInt(3)
	f.requireArgument(count >= 0, 3, "size")
	return f.returnBytes(f.sliceBuffer(buffer, offset, count))
}

func bufferWritestring(f *Frame) []Value {
	buffer, offset, text := f.checkBuffer(1), f.CheckInt(2), f.CheckString(3)
	count := f.OptionalInt(4, len(text))
	f.requireArgument(count >= 0, 4, "count")
	if count > len(text) {
		panic(f.Errorf("string length overflow"))
	}
	copy(f.sliceBuffer(buffer, offset, count), text)
	return nil
}

func bufferCopy(f *Frame) []Value {
	target, targetOffset, source, sourceOffset := f.checkBuffer(1), f.CheckInt(2), f.checkBuffer(3), f.OptionalInt(4, 0)
	count := f.OptionalInt(5, len(source)-sourceOffset)
	copy(f.sliceBuffer(target, targetOffset, count), f.sliceBuffer(source, sourceOffset, count))
	return nil
}

func bufferFill(f *Frame) []Value {
	buffer, offset, value := f.checkBuffer(1), f.CheckInt(2), byte(f.checkUint32(3))
	region := f.sliceBuffer(buffer, offset, f.OptionalInt(4, len(buffer)-offset))
	f.ChargeSteps(len(region) / 16)
	for i := range region {
		region[i] = value
	}
	return nil
}

// checkBitRange reads a buffer, a bit offset and a bit count. It returns the bytes that hold those bits, their value as a
// little-endian word, and the shift and mask of the bits in that word.
func (f *Frame) checkBitRange() (region []byte, word uint64, shift int, mask uint64) {
	buffer, offset, count := f.checkBuffer(1), toInt64(f.CheckNumber(2)), int64(f.CheckInt(3))
	if offset >= 0 && (count < 0 || count > 32) {
		panic(f.Errorf("bit count is out of range of [0; 32]"))
	}
	if offset < 0 || offset > 8*int64(len(buffer))-count {
		panic(f.Errorf(bufferRangeMessage))
	}
	region, shift = buffer[offset/8:(offset+count+7)/8], int(offset%8)
	for i, b := range region {
		word |= uint64(b) << (8 * i)
	}
	return region, word, shift, (1<<count - 1) << shift
}

func bufferReadbits(f *Frame) []Value {
	_, word, shift, mask := f.checkBitRange()
	return f.returnNumber(float64(word & mask >> shift))
}

func bufferWritebits(f *Frame) []Value {
	region, word, shift, mask := f.checkBitRange()
	word = word&^mask | uint64(f.checkUint32(4))<<shift&mask
	for i := range region {
		region[i] = byte(word >> (8 * i))
	}
	return nil
}
