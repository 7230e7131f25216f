package diskstate

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/encoding/protowire"
)

// A stream is each key and its value, in order and each after its length as a varint, and then an empty
// key. It is read from Pebble's tables rather than being those tables, so that their checksums stop
// corruption from spreading to another replica.
const (
	// Either end holds pageBytes of a stream at a time, and one more value.
	pageBytes = 1 << 20
	// maxFieldBytes is far above any key or value that an entry can write.
	maxFieldBytes = 64 << 20
)

type streamReader struct {
	view   *View
	next   []byte // The key that starts the next page.
	ended  bool
	page   []byte
	unread []byte
}

func (r *streamReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		if err := r.view.Read(r.loadNextPage); err != nil {
			return 0, classifyError(err)
		}
		r.unread = r.page
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *streamReader) loadNextPage(state pebble.Reader) error {
	iter, err := state.NewIter(nil)
	if err != nil {
		return err
	}
	r.page = r.page[:0]
	more := iter.SeekGE(r.next)
	for ; more && len(r.page) < pageBytes; more = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return errors.Join(err, iter.Close())
		}
		r.page = protowire.AppendBytes(protowire.AppendBytes(r.page, iter.Key()), value)
	}
	if more {
		r.next = slices.Clone(iter.Key())
	}
	if err := iter.Close(); err != nil || more {
		return err
	}
	r.page, r.ended = protowire.AppendBytes(r.page, nil), true
	return nil
}

// storeStream leaves the stream's keys in the incoming directory, fsynced.
func storeStream(cfg Config, stream io.Reader) (position Position, err error) {
	db, err := openIncoming(cfg)
	if err != nil {
		return position, err
	}
	defer func() { err = errors.Join(err, db.close()) }()
	for fields, ended := bufio.NewReader(stream), false; !ended; {
		if ended, err = db.storePage(fields); err != nil {
			return position, fmt.Errorf("store a snapshot: %w", err)
		}
	}
	if err := db.flush(context.Background()); err != nil {
		return position, err
	}
	return ReadPosition(db.pebble)
}

func (db *database) storePage(fields *bufio.Reader) (ended bool, err error) {
	batch := db.pebble.NewBatch()
	defer batch.Close()
	var key, value []byte
	for batch.Len() < pageBytes {
		if key, err = readField(fields, key); err != nil {
			return false, err
		}
		if ended = len(key) == 0; ended {
			break
		}
		if value, err = readField(fields, value); err != nil {
			return false, err
		}
		if err := batch.Set(key, value, nil); err != nil {
			return false, err
		}
	}
	if err := db.err(); err != nil {
		return false, err
	}
	return ended, batch.Commit(pebble.NoSync)
}

func readField(fields *bufio.Reader, buffer []byte) ([]byte, error) {
	length, err := binary.ReadUvarint(fields)
	if err != nil {
		return nil, err
	}
	if length > maxFieldBytes {
		return nil, fmt.Errorf("a key or value has %d bytes, and may have at most %d", length, maxFieldBytes)
	}
	buffer = slices.Grow(buffer[:0], int(length))[:length]
	_, err = io.ReadFull(fields, buffer)
	return buffer, err
}
