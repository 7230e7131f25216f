package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/playshard/playshard/node/platform"
)

// DefaultDir is where a local cluster lives unless it is told otherwise.
const DefaultDir = ".playshard"

const infoFile = "cluster.json"

// Info tells other programs how to reach a local cluster. It is in the cluster's directory, as
// cluster.json, while the cluster serves.
type Info struct {
	APIKey string     `json:"apiKey"`
	Nodes  []NodeInfo `json:"nodes"`
}

// NodeInfo describes one node. Its addresses are host:port.
type NodeInfo struct {
	Name string `json:"name"`
	// PID is omitted while the node is down. A script that signalled PID 0 would signal its own process group.
	PID  int    `json:"pid,omitempty"`
	GRPC string `json:"grpc"`
	HTTP string `json:"http"`
}

// ReadInfo reads the Info of the cluster in a directory. If none serves there, the error is
// fs.ErrNotExist.
func ReadInfo(dir string) (Info, error) {
	var info Info
	err := readJSON(filepath.Join(dir, infoFile), &info)
	if errors.Is(err, fs.ErrNotExist) {
		err = notRunningError(dir)
	}
	return info, err
}

// notRunningError holds a directory in which no cluster is running.
type notRunningError string

func (dir notRunningError) Error() string {
	return fmt.Sprintf("no cluster is running in %s; start one with `playshard dev`, or give its --dir", string(dir))
}

func (notRunningError) Unwrap() error { return fs.ErrNotExist }

func readJSON(path string, into any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func writeJSON(path string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return platform.WriteFile(path, append(content, '\n'))
}
