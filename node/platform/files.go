package platform

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// abandonedTempFileAge is how long a temporary file must have been unchanged before it counts as that of a
// killed process, and not of one that is still writing.
const abandonedTempFileAge = time.Hour

// ReadFile is os.ReadFile for a user's path, which may name an endless file such as /dev/zero.
func ReadFile(path string, maxBytes int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if int64(len(content)) > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, maxBytes)
	}
	return content, err
}

// RemoveTempFiles deletes the temporary files that interrupted writes have left beside path. No write of
// that path may be running.
func RemoveTempFiles(path string) { removeTempFiles(path, 0) }

var tempFilePattern = regexp.MustCompile(`^(.*)\.\d+\.partial$`)

// removeTempFiles ignores failures, which only leave a file for the next call.
func removeTempFiles(path string, minAge time.Duration) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if match := tempFilePattern.FindStringSubmatch(entry.Name()); match == nil || match[1] != filepath.Base(path) {
			continue
		}
		if info, err := entry.Info(); err == nil && (minAge == 0 || time.Since(info.ModTime()) >= minAge) {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}
