package datastore

import (
	"bytes"
	"cmp"
	"errors"
	"iter"

	"github.com/cockroachdb/pebble/v2"
)

var errCorrupt = errors.New("a data store's record is corrupt")

// view reads the keys. It keeps the first failure and continues as if nothing had been found, so whoever
// owns it must check err before trusting anything that came of it.
type view struct {
	reader pebble.Reader
	err    error
}

func (v *view) recordError(err error) { v.err = cmp.Or(v.err, err) }

// getValue appends the value of key to buffer. It returns nil if there is none.
func (v *view) getValue(key, buffer []byte) []byte {
	value, closer, err := v.reader.Get(key)
	if err != nil {
		if !errors.Is(err, pebble.ErrNotFound) {
			v.recordError(err)
		}
		return nil
	}
	buffer = append(buffer, value...)
	v.recordError(closer.Close())
	return buffer
}

// scanRange yields keys and values, which are valid until the next step.
func (v *view) scanRange(keys keyRange, descending bool) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if bytes.Compare(keys.start, keys.end) >= 0 {
			return
		}
		it, err := v.reader.NewIter(&pebble.IterOptions{LowerBound: keys.start, UpperBound: keys.end})
		if err != nil {
			v.recordError(err)
			return
		}
		defer func() { v.recordError(it.Close()) }()
		first, next := it.First, it.Next
		if descending {
			first, next = it.Last, it.Prev
		}
		for more := first(); more && v.err == nil; more = next() {
			value, err := it.ValueAndErr()
			if v.recordError(err); err != nil || !yield(it.Key(), value) {
				return
			}
		}
	}
}

// findFirstKey returns the first key of a range, or nil.
func (v *view) findFirstKey(keys keyRange) []byte {
	for key := range v.scanRange(keys, false) {
		return bytes.Clone(key)
	}
	return nil
}
