package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/playshard/playshard/node/platform"
)

// duplicateFile holds the peer address of a node of the cluster that this directory's cluster duplicates.
const duplicateFile = "duplicate-cluster"

// MarkDuplicate records that the node created a second cluster after it lost its directory in the cluster of the
// node at peerAddress. It returns the error with which Open fails from then on.
func (d *Dir) MarkDuplicate(peerAddress string) error {
	return errors.Join(d.newDuplicateError(peerAddress), platform.WriteFile(filepath.Join(d.path, duplicateFile), []byte(peerAddress+"\n")))
}

func (d *Dir) checkNotDuplicate() error {
	peerAddress, err := os.ReadFile(filepath.Join(d.path, duplicateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return d.newDuplicateError(strings.TrimSpace(string(peerAddress)))
}

func (d *Dir) newDuplicateError(peerAddress string) error {
	return fmt.Errorf("this node lost its data directory and founded a second cluster, while the node at %s is still in the first; "+
		"to return to the first, move %s away and start with --join %s; to keep the second, stop the nodes of the first and delete %s",
		peerAddress, d.path, peerAddress, filepath.Join(d.path, duplicateFile))
}
