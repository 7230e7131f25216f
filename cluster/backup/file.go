// Package backup reads and writes backup files.
//
// A file is a line of magic, the format's version in 4 bytes, and frames. A frame is a length, a
// CRC-32C of every payload so far, and a pb.BackupPart as its payload. Numbers are big-endian. The
// last frame, and no other, is a BackupEnd.
package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

const (
	magic = "playshard backup\n"
	// formatVersion rises whenever an older build would miss something in a file. Format 1 has no
	// data stores, and is otherwise the same.
	formatVersion    = 2
	frameHeaderBytes = 8
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errTruncated = errors.New("the backup is cut short")
)

// Parts is the parts of a backup, in order. An error is the last thing that it yields.
type Parts = iter.Seq2[*pb.BackupPart, error]

// Write writes a file. It fails unless the parts make a whole backup that Read would accept.
func Write(w io.Writer, parts Parts) error {
	out := bufio.NewWriter(w) // It keeps its first error for the last write or for Flush.
	_, _ = out.Write(binary.BigEndian.AppendUint32([]byte(magic), formatVersion))
	var checker Checker
	var checksum uint32
	for part, err := range parts {
		if err != nil {
			return err
		}
		if err := checker.Check(part); err != nil {
			return err
		}
		payload, err := part.MarshalVT()
		if err != nil {
			return err
		}
		checksum = crc32.Update(checksum, castagnoli, payload)
		_, _ = out.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), checksum))
		if _, err := out.Write(payload); err != nil {
			return err
		}
	}
	if !checker.Ended {
		return errTruncated
	}
	return out.Flush()
}

// Read yields a file's parts, each once it has been checked. Only the absence of an error after
// the last of them shows that the file is whole.
func Read(r io.Reader) Parts {
	return func(yield func(*pb.BackupPart, error) bool) {
		file := reader{in: bufio.NewReader(r)}
		err := file.readFormat()
		for err == nil && !file.checker.Ended {
			var part *pb.BackupPart
			if part, err = file.readPart(); err == nil && !yield(part, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// Verify reads a whole file, and returns its header.
func Verify(r io.Reader) (header *pb.BackupHeader, err error) {
	for part, err := range Read(r) {
		if err != nil {
			return nil, err
		}
		if header == nil {
			header = part.GetHeader()
		}
	}
	return header, nil
}

type reader struct {
	in       *bufio.Reader
	checksum uint32
	checker  Checker
}

func (r *reader) readBytes(n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(r.in, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errTruncated
	}
	return b, err
}

func (r *reader) readFormat() error {
	start, err := r.readBytes(len(magic) + 4)
	version := binary.BigEndian.Uint32(start[len(magic):])
	switch {
	case err != nil && !errors.Is(err, errTruncated):
		return err
	case string(start[:len(magic)]) != magic:
		return errors.New("the file is not a Playshard backup")
	case err == nil && (version < 1 || version > formatVersion):
		return fmt.Errorf("the backup has format %d, and this build of Playshard reads formats 1 to %d", version, formatVersion)
	}
	return err
}

func (r *reader) readPart() (*pb.BackupPart, error) {
	frame, err := r.readBytes(frameHeaderBytes)
	if err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(frame)
	if length > wire.MaxRequestBytes {
		return nil, newDamagedError("a part has %d bytes, and the limit is %d", length, wire.MaxRequestBytes)
	}
	payload, err := r.readBytes(int(length))
	if err != nil {
		return nil, err
	}
	part := &pb.BackupPart{}
	r.checksum = crc32.Update(r.checksum, castagnoli, payload)
	if r.checksum != binary.BigEndian.Uint32(frame[4:]) || part.UnmarshalVT(payload) != nil {
		return nil, newDamagedError("a part does not match its checksum")
	}
	if _, err := r.in.Peek(1); err == nil && part.GetEnd() != nil {
		return nil, newDamagedError("something follows its end")
	}
	return part, r.checker.Check(part)
}

func newDamagedError(format string, args ...any) error {
	return fmt.Errorf("the backup is damaged: "+format, args...)
}
