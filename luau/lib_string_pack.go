package luau

import (
	"math"
	"strings"
)

// getByteRank returns the significance of the byte at index in a packed integer, from 0 for the least.
func (item packItem) getByteRank(index int) int {
	if item.isBigEndian {
		return item.size - 1 - index
	}
	return index
}

// getExtensionByte returns the bytes of a packed integer beyond the eighth.
func (item packItem) getExtensionByte(n uint64) byte {
	if item.kind == packSigned {
		return byte(int64(n) >> 63)
	}
	return 0
}

func (f *Frame) writePackedInteger(item packItem, n uint64) {
	for i := range item.size {
		if rank := item.getByteRank(i); rank < 8 {
			f.writeByte(byte(n >> (8 * rank)))
		} else {
			f.writeByte(item.getExtensionByte(n))
		}
	}
}

func (f *Frame) readPackedInteger(item packItem, data string) (n uint64) {
	for i := range item.size {
		n |= uint64(data[i]) << (8 * item.getByteRank(i))
	}
	if unusedBits := 64 - 8*item.size; unusedBits > 0 && item.kind == packSigned {
		n = uint64(int64(n) << unusedBits >> unusedBits)
	}
	for i := range item.size {
		if item.getByteRank(i) >= 8 && data[i] != item.getExtensionByte(n) {
			panic(f.Errorf("%d-byte integer does not fit into Lua Integer", item.size))
		}
	}
	return n
}

func (f *Frame) writeZeros(count int) {
	f.reserveText(count)
	f.text = append(f.text, make([]byte, count)...)
}

func stringPack(f *Frame) []Value {
	f.startText()
	position := 1
	for item := range f.parsePackFormat() {
		f.writeZeros(item.getPadding(len(f.text)))
		if item.kind <= packPadding {
			f.writeZeros(item.size)
		} else {
			position++
			f.packArgument(item, position)
		}
	}
	return f.returnText()
}

func (f *Frame) packArgument(item packItem, position int) {
	bitCount := 8 * item.size
	switch item.kind {
	case packSigned:
		n := toInt64(f.CheckNumber(position))
		f.requireArgument(n>>(bitCount-1) == n>>63, position, "integer overflow")
		f.writePackedInteger(item, uint64(n))
	case packUnsigned:
		n := uint64(toInt64(f.CheckNumber(position)))
		f.requireArgument(n>>bitCount == 0, position, "unsigned overflow")
		f.writePackedInteger(item, n)
	case packFloat:
		if n := f.CheckNumber(position); item.size == 4 {
			f.writePackedInteger(item, uint64(math.Float32bits(float32(n))))
		} else {
			f.writePackedInteger(item, math.Float64bits(n))
		}
	case packFixedString:
		text := f.CheckString(position)
		f.requireArgument(len(text) <= item.size, position, "string longer than given size")
		f.writeText(text)
		f.writeZeros(item.size - len(text))
	case packPrefixedString:
		text := f.CheckString(position)
		f.requireArgument(len(text)>>bitCount == 0, position, "string length does not fit in given size")
		f.writePackedInteger(item, uint64(len(text)))
		f.writeText(text)
	default:
		text := f.CheckString(position)
		f.requireArgument(strings.IndexByte(text, 0) < 0, position, "string contains zeros")
		f.writeText(text)
		f.writeByte(0)
	}
}

func stringPacksize(f *Frame) []Value {
	size := 0
	for item := range f.parsePackFormat() {
		f.requireArgument(item.kind != packPrefixedString && item.kind != packTerminatedString, 1, "variable-length format")
		size += item.getPadding(size) + item.size
		f.requireArgument(size <= maxAllocationBytes, 1, "format result too large")
	}
	return f.returnInt(size)
}

func stringUnpack(f *Frame) []Value {
	f.CheckString(1)
	data := f.CheckString(2)
	offset := f.getStartOffset(data)
	f.requireArgument(offset <= len(data), 3, "initial position out of string")
	var results []Value
	for item := range f.parsePackFormat() {
		offset += item.getPadding(offset)
		f.requireArgument(offset+item.size <= len(data), 2, "data string too short")
		if item.kind <= packPadding {
			offset += item.size
			continue
		}
		if len(results) == maxUnpackCount {
			panic(f.Errorf("stack overflow (too many results)"))
		}
		value, size := f.unpackItem(item, data, offset)
		results, offset = append(results, value), offset+size
	}
	return append(results, Integer(offset+1))
}

// unpackItem returns the value at offset in data, and its size in bytes.
func (f *Frame) unpackItem(item packItem, data string, offset int) (value Value, size int) {
	switch item.kind {
	case packFixedString:
		return f.newSubstring(data, offset, offset+item.size), item.size
	case packTerminatedString:
		length := f.indexText(data[offset:], "\x00")
		f.requireArgument(length >= 0, 2, "unfinished string for format 'z'")
		return f.newSubstring(data, offset, offset+length), length + 1
	}
	switch n := f.readPackedInteger(item, data[offset:]); {
	case item.kind == packSigned:
		return Number(float64(int64(n))), item.size
	case item.kind == packUnsigned:
		return Number(float64(n)), item.size
	case item.kind == packPrefixedString:
		start := offset + item.size
		f.requireArgument(n <= uint64(len(data)-start), 2, "data string too short")
		return f.newSubstring(data, start, start+int(n)), item.size + int(n)
	case item.size == 4:
		return Number(float64(math.Float32frombits(uint32(n)))), item.size
	default:
		return Number(math.Float64frombits(n)), item.size
	}
}
