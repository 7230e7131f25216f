package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"
)

// importSource is an import's input, which is read once to check it and once more to write it.
type importSource struct {
	io.Reader
	// file holds all that Reader has returned. It is nil if a stream was opened for one pass.
	file     *os.File
	cleanups []func()
}

// openImportSource opens a file, or standard input for "-". For a second pass over a stream, the first
// copies what it reads to a temporary file, so the copy ends with the first invalid line.
func openImportSource(cmd *cobra.Command, path string, twoPasses bool) (*importSource, error) {
	source := &importSource{Reader: cmd.InOrStdin()}
	if path != "-" {
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a directory; give a JSON Lines file", path)
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		source.Reader, source.cleanups = file, []func(){func() { _ = file.Close() }}
		if info != nil && info.Mode().IsRegular() {
			source.file = file
			return source, nil
		}
	}
	source.makeInterruptible(cmd.Context())
	if twoPasses {
		if err := source.teeToTempFile(); err != nil {
			source.close()
			return nil, err
		}
	}
	return source, nil
}

// makeInterruptible has reads fail once ctx ends. A blocked read of a stream cannot be stopped, so its
// goroutine then ends with the process.
func (s *importSource) makeInterruptible(ctx context.Context) {
	stream := s.Reader
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(copyInterruptibly(ctx, writer, stream)) }()
	s.Reader, s.cleanups = reader, append(s.cleanups, func() { _ = reader.Close() })
}

func (s *importSource) teeToTempFile() error {
	file, err := os.CreateTemp("", "playshard-import")
	if err != nil {
		return err
	}
	unlinked := os.Remove(file.Name()) == nil // A killed process then leaves nothing. Windows does not allow this.
	s.Reader, s.file = io.TeeReader(s.Reader, file), file
	s.cleanups = append(s.cleanups, func() {
		if _ = file.Close(); !unlinked {
			_ = os.Remove(file.Name())
		}
	})
	return nil
}

// newReaderFromStart returns the input from its start.
func (s *importSource) newReaderFromStart() io.Reader {
	return io.NewSectionReader(s.file, 0, math.MaxInt64)
}

func (s *importSource) close() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
}
