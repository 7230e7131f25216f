package datastore

import (
	"encoding/binary"
	"fmt"
)

// A stored value is a run of varints and length-prefixed strings.

func appendInts(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(appendInts(b, int64(len(text))), text...)
}

// fieldReader reads a stored value. One that is truncated fails the view, and yields zeros.
type fieldReader struct {
	view *view
	rest []byte
}

func (v *view) newFieldReader(value []byte) fieldReader { return fieldReader{v, value} }

func (f *fieldReader) readUint() uint64 {
	n, length := binary.Uvarint(f.rest)
	if length <= 0 {
		f.failTruncated()
		return 0
	}
	f.rest = f.rest[length:]
	return n
}

func (f *fieldReader) readInt() int64 { return int64(f.readUint()) }

func (f *fieldReader) readBytes() []byte {
	n := f.readUint()
	if n > uint64(len(f.rest)) {
		f.failTruncated()
		return nil
	}
	text := f.rest[:n:n]
	f.rest = f.rest[n:]
	return text
}

func (f *fieldReader) failTruncated() {
	f.rest = nil
	f.view.recordError(fmt.Errorf("%w: the value is truncated", errCorrupt))
}

// packFlags packs flags, the first into the lowest bit.
func packFlags(flags ...bool) (packed int64) {
	for i, set := range flags {
		if set {
			packed |= 1 << i
		}
	}
	return packed
}

func (f *fieldReader) readFlags(flags ...*bool) {
	packed := f.readUint()
	for i, flag := range flags {
		*flag = packed&(1<<i) != 0
	}
}
