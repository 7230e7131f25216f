package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strconv"

	"github.com/playshard/playshard/cluster/adminkey"
	"github.com/playshard/playshard/cluster/listen"
)

// The defaults of a new cluster.
const (
	DefaultNodes = 3
	DefaultPort  = 7400
	DefaultUsers = 1000
)

// MaxNodes bounds a cluster on one machine.
const MaxNodes = 25

const portsPerNode = 10

// Config describes a local cluster. A field that is nil keeps what the directory's last run had,
// or else has its default.
type Config struct {
	Dir string
	// Fresh erases the directory's cluster first.
	Fresh bool
	// Nodes may be more than the last run had, but not fewer. Removed nodes count.
	Nodes *int
	// Port is the first node's gRPC port.
	Port *int
	// Users and LimitsOff are for universe 1.
	Users     *int64
	LimitsOff *bool
	// APIKey replaces the admin key.
	APIKey *string
	// Seeder, if set, fills universe 1 of a new cluster. Start fails if it would resume one.
	Seeder Seeder

	// Executable is the playshard binary, which the nodes run.
	Executable string
	// Events gets a line whenever a node of the serving cluster changes its state.
	Events io.Writer
}

// Seeder provides the initial data of a cluster.
type Seeder interface {
	// Check is called first, before anything in the directory changes.
	Check(context.Context) error
	// Load writes the data, while the universe's limits are off. If it fails, the next run starts a new cluster.
	Load(context.Context, Info) error
}

func (c Config) validate() error {
	switch {
	case c.Nodes != nil && (*c.Nodes < 1 || *c.Nodes > MaxNodes):
		return fmt.Errorf("--nodes is %d; it must be 1 to %d", *c.Nodes, MaxNodes)
	case c.Users != nil && *c.Users < 0:
		return fmt.Errorf("--users is %d; it must not be negative", *c.Users)
	case c.APIKey != nil:
		if err := adminkey.Check(*c.APIKey); err != nil {
			return fmt.Errorf("--api-key: %w", err)
		}
	}
	return nil
}

// settings is what a directory stores from one run to the next.
type settings struct {
	// Kind marks the directory as one that this package made.
	Kind  string `json:"kind"`
	Nodes int    `json:"nodes"`
	Port  int    `json:"port"`
	// ClusterID is set before the cluster can hold data.
	ClusterID string `json:"clusterId,omitempty"`
}

const settingsKind = "playshard dev 1"

// mergeSettings returns the settings of this run, given those of the last: zero if there was none.
func (c Config) mergeSettings(last settings) (settings, error) {
	s := settings{
		Kind:      settingsKind,
		Nodes:     valueOr(c.Nodes, cmp.Or(last.Nodes, DefaultNodes)),
		Port:      valueOr(c.Port, cmp.Or(last.Port, DefaultPort)),
		ClusterID: last.ClusterID,
	}
	if s.Nodes < last.Nodes {
		return s, fmt.Errorf("the cluster in %s has had %d nodes; shrink it with `playshard node remove`, or add --fresh to erase it, or choose another --dir", c.Dir, last.Nodes)
	}
	if highest := listen.MaxPort - portsPerNode*(s.Nodes-1); s.Port < 1 || s.Port > highest {
		return s, fmt.Errorf("--port is %d; with --nodes %d it must be 1 to %d", s.Port, s.Nodes, highest)
	}
	return s, nil
}

func valueOr[T any](given *T, fallback T) T {
	if given != nil {
		return *given
	}
	return fallback
}

func formatNodeName(i int) string { return "n" + strconv.Itoa(i+1) }

func getNodeDir(dir string, i int) string { return filepath.Join(dir, formatNodeName(i)) }

func (s settings) getPort(i int) int { return s.Port + portsPerNode*i }

func (s settings) getAddresses(i int) listen.Addresses {
	return listen.AddressesFrom("127.0.0.1", s.getPort(i))
}
