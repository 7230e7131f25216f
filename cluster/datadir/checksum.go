package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/playshard/playshard/node/platform"
)

// Each JSON file is stored twice, and the last member of its object is a checksum of the bytes before
// that member. A file of format 1 or 2 has neither a copy nor a checksum.
const (
	copySuffix     = ".copy"
	checksumMember = `"crc32":`
)

var errChecksum = errors.New("it fails its checksum")

func appendChecksum(prefix []byte) []byte {
	return fmt.Appendf(bytes.Clone(prefix), "%s\"%08x\"}\n", checksumMember, crc32.ChecksumIEEE(prefix))
}

func hasValidChecksum(content []byte) bool {
	prefix, _, found := bytes.CutLast(content, []byte(checksumMember))
	return found && bytes.Equal(content, appendChecksum(prefix))
}

// writeJSON stores an encoded JSON object with a checksum, and fsyncs it.
func writeJSON(file string, object []byte) error {
	prefix := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}")))
	if string(prefix) != "{" {
		prefix = append(bytes.Clone(prefix), ",\n"...)
	}
	return writeCopies(file, appendChecksum(prefix))
}

// writeCopies writes the copy first, so that a file with a checksum always has one.
func writeCopies(file string, content []byte) error {
	if err := platform.WriteFile(file+copySuffix, content); err != nil {
		return err
	}
	return platform.WriteFile(file, content)
}

// readJSON returns the file or, if that is damaged or missing, its copy. If neither exists, the error is
// fs.ErrNotExist.
func readJSON(file string) ([]byte, error) {
	content, err := os.ReadFile(file)
	if err == nil && hasValidChecksum(content) {
		return content, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	copied, copyErr := os.ReadFile(file + copySuffix)
	switch {
	case copyErr == nil && hasValidChecksum(copied):
		return copied, nil
	case errors.Is(copyErr, fs.ErrNotExist) && !bytes.Contains(content, []byte(checksumMember)):
		return content, err
	}
	return nil, errChecksum
}

// repairFiles leaves two intact, equal copies of each JSON file that can be read.
func (d *Dir) repairFiles() error {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	names := []string{identityFile, manifestFile, initialDirectoryFile, directoryFile, membersFile} // Those of formats 1 and 2.
	for _, entry := range entries {
		if name, isCopy := strings.CutSuffix(entry.Name(), copySuffix); isCopy {
			names = append(names, name)
		}
	}
	for _, name := range names {
		file := filepath.Join(d.path, name)
		content, err := readJSON(file)
		switch {
		case err != nil: // Whoever needs the file reports it.
			continue
		case !hasValidChecksum(content):
			err = writeJSON(file, content)
		case !hasContent(file, content) || !hasContent(file+copySuffix, content):
			d.repaired = append(d.repaired, name)
			err = writeCopies(file, content)
		}
		if err != nil {
			return fmt.Errorf("cannot rewrite %s: %w", file, err)
		}
	}
	return nil
}

func hasContent(file string, expected []byte) bool {
	content, err := os.ReadFile(file)
	return err == nil && bytes.Equal(content, expected)
}

// RepairedFiles returns the names of the files whose two copies differed, and that Open rewrote from an intact one.
func (d *Dir) RepairedFiles() []string { return d.repaired }
