package datadir

import (
	"path/filepath"

	"github.com/playshard/playshard/node/platform"
)

// removeTempFiles deletes what interrupted writes of the directory's records have left. The directory must be locked.
func (d *Dir) removeTempFiles() {
	for _, name := range []string{identityFile, initialDirectoryFile, directoryFile, membersFile, manifestFile, startsFile, clockFile, duplicateFile} {
		platform.RemoveTempFiles(filepath.Join(d.path, name))
		platform.RemoveTempFiles(filepath.Join(d.path, name+copySuffix))
	}
}
