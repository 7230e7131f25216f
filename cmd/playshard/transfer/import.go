package transfer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/api"
)

// maxLineBytes allows for white space around the largest value.
const maxLineBytes = 4 * pb.MaxDataValueBytes

// lineCall is the write that one line of input describes.
type lineCall struct {
	line   int
	call   *pb.Call
	target target
	// itemBytes is what a memory store's item counts against the size limits.
	itemBytes int64
}

// target is what a line writes. Two lines with one target are never in flight together.
type target struct{ scope, key string }

// newLineSplitter returns bufio.ScanLines in linear time. That function searches a line from its start again after
// each read, and a decoder reads 4 KB at a time.
func newLineSplitter() bufio.SplitFunc {
	searchedBytes := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searchedBytes:], '\n') < 0 {
			searchedBytes = len(data)
			return 0, nil, nil
		}
		searchedBytes = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// scanLines calls visit for each line that is not blank, from line number first on.
func (s *Store) scanLines(ctx context.Context, r io.Reader, first int, visit func(lineCall) error) error {
	file := bufio.NewReader(r)
	prefix, _ := file.Peek(2) // A read error recurs in the scanner.
	isUTF16 := string(prefix) == "\xff\xfe" || string(prefix) == "\xfe\xff"
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	lines.Split(newLineSplitter())
	number := 1
	for ; ctx.Err() == nil && lines.Scan(); number++ {
		if number < first || len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		// The UTF-16 decoder replaces half of a surrogate pair with U+FFFD, and reports no error.
		if isUTF16 && bytes.ContainsRune(lines.Bytes(), '\ufffd') {
			return fmt.Errorf(`line %d: it holds invalid UTF-16 or U+FFFD; write that character as \ufffd, or save the file as UTF-8`, number)
		}
		call, err := s.parseLine(lines.Bytes())
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		call.line = number
		if err := visit(call); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: it is longer than %d bytes, and a value may have %d", number, maxLineBytes, s.getMaxValueBytes())
	case err == nil && ctx.Err() == nil && first > max(1, number-1):
		return fmt.Errorf("there is no line %d to start from: the last is %d", first, number-1)
	default:
		return errors.Join(err, ctx.Err())
	}
}

// Check returns the number of entries from line number first on, or the error of the first invalid line.
func Check(ctx context.Context, s *Store, r io.Reader, first int) (entries int64, err error) {
	if rejection := s.checkName(); rejection != nil {
		return 0, rejection
	}
	total := itemTotal{Store: s, bytesByKey: map[string]int64{}}
	err = s.scanLines(ctx, r, first, func(n lineCall) error {
		entries++
		return total.addItem(n)
	})
	return entries, err
}

func (s *Store) checkName() *pb.Error {
	if s.isDataStore() {
		return s.Sizes.CheckStore(s.Name)
	}
	return api.CheckStructureName(s.Name, s.Limits)
}

func (s *Store) getMaxValueBytes() int64 {
	if s.isDataStore() {
		return s.Sizes.ValueBytes
	}
	return s.Limits.GetValueBytes()
}

// ImportError is the error of an import that may have written some entries.
type ImportError struct {
	// Every line before this one is written. Some of those after it may be, too.
	Line int
	Err  error
}

func (e *ImportError) Error() string { return e.Err.Error() }
func (e *ImportError) Unwrap() error { return e.Err }

type importer struct {
	*Store
	*pacer
	entryCount int64
	// nextLine is the first line that is not known to be written.
	nextLine int

	batch         map[target]lineCall
	batchLastLine int // The last line in batch.
	batchBytes    int
}

// Import sets the entries from line number first on, which should have passed Check. Of two lines
// for one key, the later wins. Its error is a *ImportError.
func Import(ctx context.Context, s *Store, r io.Reader, first int) (int64, error) {
	im := &importer{Store: s, pacer: s.newPacer(), nextLine: first, batch: map[target]lineCall{}}
	err := s.scanLines(ctx, r, first, func(n lineCall) error { return im.addToBatch(ctx, n) })
	if err == nil {
		err = im.flushBatch(ctx)
	}
	if err != nil {
		return im.entryCount, &ImportError{im.nextLine, err}
	}
	return im.entryCount, nil
}

func (im *importer) addToBatch(ctx context.Context, n lineCall) error {
	if _, repeated := im.batch[n.target]; repeated || len(im.batch) == im.getMaxBatchEntries(getBudget(n.call)) || im.batchBytes >= maxBatchBytes {
		if err := im.flushBatch(ctx); err != nil {
			return err
		}
	}
	im.batch[n.target], im.batchLastLine = n, n.line
	im.batchBytes += n.call.SizeVT()
	return nil
}

func (im *importer) flushBatch(ctx context.Context) error {
	writes, ctx := errgroup.WithContext(ctx)
	for _, n := range im.batch {
		writes.Go(func() error {
			if _, err := im.sendCall(ctx, n.call); err != nil {
				return fmt.Errorf("line %d: %w", n.line, err)
			}
			return nil
		})
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	im.entryCount += int64(len(im.batch))
	im.nextLine, im.batchBytes = im.batchLastLine+1, 0
	clear(im.batch)
	im.Progress(im.entryCount)
	return nil
}
