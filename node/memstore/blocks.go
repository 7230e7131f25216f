package memstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A snapshot is a run of blocks: a length, a checksum of all payloads so far, and a payload of
// whole entries. An entry is a tag and its fields, which are varints and length-prefixed strings.
const (
	blockHeaderBytes = 8
	blockBytes       = 64 << 10
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errCorrupt = errors.New("corrupt snapshot")
)

// encoder writes entries. After an error it writes nothing more.
type encoder struct {
	w            io.Writer
	block        []byte
	checksum     uint32
	written      int64
	err          error
	prefetchSink uint32
}

func newEncoder(w io.Writer) *encoder {
	return &encoder{w: w, block: make([]byte, blockHeaderBytes, 2*blockBytes)}
}

func (e *encoder) beginEntry(t tag) {
	if len(e.block) >= blockBytes {
		e.flush()
	}
	e.writeUint(uint64(t))
}

func (e *encoder) writeUint(n uint64)   { e.block = binary.AppendUvarint(e.block, n) }
func (e *encoder) writeInt(n int64)     { e.writeUint(uint64(n)) }
func (e *encoder) writeString(s string) { e.block = appendPrefixed(e.block, s) }

func (e *encoder) writeBool(b bool) {
	if b {
		e.writeUint(1)
	} else {
		e.writeUint(0)
	}
}

func (e *encoder) flush() {
	payload := e.block[blockHeaderBytes:]
	e.checksum = crc32.Update(e.checksum, castagnoli, payload)
	binary.LittleEndian.PutUint32(e.block, uint32(len(payload)))
	binary.LittleEndian.PutUint32(e.block[4:], e.checksum)
	e.write(e.block)
	e.block = e.block[:blockHeaderBytes]
}

func (e *encoder) write(b []byte) {
	if e.err == nil {
		var n int
		n, e.err = e.w.Write(b)
		e.written += int64(n)
	}
}

// decoder reads entries. After an error it returns zeros.
type decoder struct {
	r        io.Reader
	block    bytes.Buffer
	checksum uint32
	err      error
}

// requireValid records that the snapshot is corrupt unless ok, and reports whether there has been no error.
func (d *decoder) requireValid(ok bool, description string) bool {
	if !ok && d.err == nil {
		d.err = fmt.Errorf("%w: %s", errCorrupt, description)
	}
	return d.err == nil
}

func (d *decoder) beginEntry() tag {
	if d.block.Len() == 0 {
		d.readBlock()
	}
	return tag(d.readUint())
}

func (d *decoder) readBlock() {
	if !d.fillBuffer(blockHeaderBytes) {
		return
	}
	header := d.block.Next(blockHeaderBytes)
	length, checksum := binary.LittleEndian.Uint32(header), binary.LittleEndian.Uint32(header[4:])
	if d.fillBuffer(int64(length)) {
		d.checksum = crc32.Update(d.checksum, castagnoli, d.block.Bytes())
		d.requireValid(d.checksum == checksum, "wrong checksum")
	}
}

// fillBuffer grows the buffer only as bytes arrive, so a damaged length cannot exhaust memory.
func (d *decoder) fillBuffer(n int64) bool {
	d.block.Reset()
	_, err := io.CopyN(&d.block, d.r, n)
	if d.requireValid(!errors.Is(err, io.EOF), "unexpected end of data") {
		d.err = err
	}
	return d.err == nil
}

func (d *decoder) readUint() uint64 {
	n, length := binary.Uvarint(d.block.Bytes())
	if !d.requireValid(length > 0, "a number is truncated") {
		return 0
	}
	d.block.Next(length)
	return n
}

func (d *decoder) readInt() int64     { return int64(d.readUint()) }
func (d *decoder) readBool() bool     { return d.readUint() != 0 }
func (d *decoder) readString() string { return string(d.readBytes()) }

// readBytes returns a field that is valid until the next entry begins.
func (d *decoder) readBytes() []byte {
	n := d.readUint()
	if !d.requireValid(n <= uint64(d.block.Len()), "a string is truncated") {
		return nil
	}
	return d.block.Next(int(n))
}
