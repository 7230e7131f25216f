// Package bitfliptest flips bits in the files of a file system in memory, for tests of storage.
package bitfliptest

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

var flipsPerFile = flag.Int("flips-per-file", 12, "bits to flip in each file, evenly spaced")

// tableVersionOffset is how far from the end of a table its format version is. It has no checksum.
const tableVersionOffset = 12

// Run calls check on copies of dir, each of which has one bit flipped in one file.
func Run(t *testing.T, files vfs.FS, dir string, check func(t *testing.T, damaged vfs.FS, path string)) {
	for _, path := range listFiles(t, files, dir) {
		content := readFile(t, files, path)
		for _, bit := range chooseBits(path, len(content)) {
			t.Run(fmt.Sprintf("%s bit %d", files.PathBase(path), bit), func(t *testing.T) {
				damaged, flipped := vfs.NewMem(), slices.Clone(content)
				_, err := vfs.Clone(files, damaged, dir, dir)
				require.NoError(t, err)
				flipped[bit/8] ^= 1 << (bit % 8)
				file, err := damaged.Create(path, vfs.WriteCategoryUnspecified)
				require.NoError(t, err)
				_, err = file.Write(flipped)
				require.NoError(t, errors.Join(err, file.Close()))
				check(t, damaged, path)
			})
		}
	}
}

func chooseBits(path string, byteCount int) (bits []int) {
	flipCount := min(*flipsPerFile, 8*byteCount)
	for i := range flipCount {
		bits = append(bits, (i+1)*8*byteCount/flipCount-1)
	}
	if strings.HasSuffix(path, ".sst") {
		first := 8 * (byteCount - tableVersionOffset)
		bits = append(bits, first, first+1, first+2)
	}
	return bits
}

func listFiles(t *testing.T, files vfs.FS, path string) (paths []string) {
	info, err := files.Stat(path)
	require.NoError(t, err)
	if !info.IsDir() {
		return []string{path}
	}
	names, err := files.List(path)
	require.NoError(t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		paths = append(paths, listFiles(t, files, files.PathJoin(path, name))...)
	}
	return paths
}

func readFile(t *testing.T, files vfs.FS, path string) []byte {
	file, err := files.Open(path)
	require.NoError(t, err)
	content, err := io.ReadAll(file)
	require.NoError(t, errors.Join(err, file.Close()))
	return content
}
