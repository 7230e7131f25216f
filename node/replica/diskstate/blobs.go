package diskstate

import (
	"context"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/playshard/playshard/node/pebbleutil"
)

// checkBlobs verifies that each blob file can be opened. Pebble checks only its tables at the start, and
// panics when it comes to a blob file that is missing or has a bad footer.
func checkBlobs(dir string, options *pebble.Options) error {
	return pebbleutil.InspectReadOnly(dir, options, func(db *pebble.DB) error {
		for file := range db.DebugCurrentVersion().BlobFiles.All() {
			name := file.Physical.FileNum.String() + ".blob"
			if err := checkBlob(options.FS, options.FS.PathJoin(dir, name)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
}

func checkBlob(disk vfs.FS, path string) error {
	file, err := disk.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	readable, err := sstable.NewSimpleReadable(file)
	if err == nil {
		_, err = blob.NewFileReader(context.Background(), readable, blob.FileReaderOptions{})
	}
	return err
}
