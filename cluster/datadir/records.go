package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const (
	initialDirectoryFile = "genesis.json"
	directoryFile        = "directory.json"
	membersFile          = "members.json"
	startsFile           = "starts.json"
)

// ReadInitialDirectory returns the directory that the node's cluster was created with, or nil if the node belongs
// to no cluster yet.
func (d *Dir) ReadInitialDirectory() (*peerv1.Directory, error) {
	if d.Identity().ClusterID == "" {
		return nil, nil
	}
	return d.readDirectory(initialDirectoryFile)
}

// JoinCluster permanently makes the node a member of the cluster whose initial directory is initial.
func (d *Dir) JoinCluster(initial *peerv1.Directory) error {
	if err := d.writeMessage(initialDirectoryFile, initial); err != nil {
		return err
	}
	identity := d.Identity()
	identity.ClusterID = initial.GetLayout().GetClusterId()
	return d.setIdentity(identity)
}

// ReadLatestDirectory returns the directory that was saved last, or else the initial one.
func (d *Dir) ReadLatestDirectory() (*peerv1.Directory, error) {
	directory, err := d.readDirectory(directoryFile)
	if errors.Is(err, fs.ErrNotExist) {
		return d.readDirectory(initialDirectoryFile)
	}
	return directory, err
}

// ReadDirectory is Dir.ReadLatestDirectory for a directory that another process may have locked.
func ReadDirectory(path string) (*peerv1.Directory, error) {
	identity, err := ReadIdentity(path)
	if err != nil {
		return nil, err
	}
	return (&Dir{path: path, identity: identity}).ReadLatestDirectory()
}

// SaveDirectory keeps a directory, so that the node can serve after a restart without the coordinator.
func (d *Dir) SaveDirectory(directory *peerv1.Directory) error {
	return d.writeMessage(directoryFile, directory)
}

// ReadMembers returns the other nodes' last known addresses. They are hints, so a file that cannot be
// read counts as none.
func (d *Dir) ReadMembers() []*peerv1.Member {
	var saved peerv1.Members
	if d.readMessage(membersFile, &saved) != nil {
		return nil
	}
	return saved.Members
}

// SaveMembers keeps the other nodes' addresses.
func (d *Dir) SaveMembers(members []*peerv1.Member) error {
	return d.writeMessage(membersFile, &peerv1.Members{Members: members})
}

// ReadStarts returns the starts of this node and its peers, or nil if none have been saved.
func (d *Dir) ReadStarts() (*peerv1.StartHistory, error) {
	history := &peerv1.StartHistory{}
	err := d.readMessage(startsFile, history)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return history, err
}

// SaveStarts keeps the starts of this node and its peers.
func (d *Dir) SaveStarts(history *peerv1.StartHistory) error {
	return d.writeMessage(startsFile, history)
}

func (d *Dir) readDirectory(name string) (*peerv1.Directory, error) {
	directory := &peerv1.Directory{}
	if err := d.readMessage(name, directory); err != nil {
		return nil, err
	}
	if id := directory.GetLayout().GetClusterId(); id != d.Identity().ClusterID {
		return nil, newDamagedFileError(filepath.Join(d.path, name), fmt.Errorf("it is of cluster %q, not %q", id, d.Identity().ClusterID))
	}
	return directory, nil
}

func (d *Dir) readMessage(name string, into proto.Message) error {
	file := filepath.Join(d.path, name)
	content, err := readJSON(file)
	if err == nil {
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(content, into)
	}
	if err != nil {
		return newDamagedFileError(file, err)
	}
	return nil
}

func (d *Dir) writeMessage(name string, message proto.Message) error {
	content, err := protojson.Marshal(message)
	if err != nil {
		return err
	}
	return writeJSON(filepath.Join(d.path, name), content)
}
