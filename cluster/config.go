package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/playshard/playshard/cluster/connlimit"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/membership"
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/devstate"
	"github.com/playshard/playshard/node/platform"
	"github.com/playshard/playshard/node/replica"
)

const (
	// DefaultPartitions is how many partitions a cluster is created with.
	DefaultPartitions = 64
	// MaxPartitions bounds Config.Partitions.
	MaxPartitions = 4096
	// MaxFounders bounds Config.Founders.
	MaxFounders = membership.MaxMembers
	// DefaultReplaceAfter is how long a node may be down before its replicas go to others.
	DefaultReplaceAfter = 5 * time.Minute
)

// Config describes a node. Name, Dir, Addresses and AdminKey are required.
type Config struct {
	// Name is unique in the cluster.
	Name string
	// Dir is the data directory. It is made if it is missing.
	Dir       string
	Addresses listen.Addresses
	// Advertised is where others reach the node. An empty field means the bound address or, if
	// that is a wildcard, its port at the machine's only address.
	Advertised listen.Addresses
	// Join has the peer addresses of other nodes. It may have this node's too. A host name resolves
	// to all of its addresses.
	Join []string

	// Secret is the same on every node, and secures the peer and gossip ports. Without one the node
	// uses that in its directory, which a standalone node on loopback generates.
	Secret string
	// TLS secures the gRPC and HTTP ports. Without it they must be on loopback, unless AllowPlaintext.
	TLS            *tls.Config
	AllowPlaintext bool

	// Founders is the number of initial members, which create the cluster together. Zero means that the node only
	// joins one, or 1 if Join is empty. Like the two fields that follow, it is ignored once the node belongs to a
	// cluster.
	Founders int
	// AdminKey returns the cluster's first admin key. Only the initial member with the lowest name calls it, and
	// only that node's Partitions counts.
	AdminKey func() (string, error)
	// Partitions defaults to DefaultPartitions.
	Partitions int

	// MemoryGroups and DurableGroups fix the cluster's number of groups, which otherwise follows its number of
	// nodes. The highest value of any member counts.
	MemoryGroups, DurableGroups int

	// FsyncAll makes memory groups fsync each commit.
	FsyncAll bool
	// HeartbeatTimeout is raft's: 500 ms by default.
	HeartbeatTimeout time.Duration
	// SnapshotBytes is the least log that a group writes between two snapshots: 32 MB by default.
	SnapshotBytes int64
	// ProbeInterval is gossip's: 1 s by default.
	ProbeInterval time.Duration

	// ReplaceAfter defaults to DefaultReplaceAfter. That of the coordinator's leader counts.
	ReplaceAfter time.Duration
	// MemoryLimit is the most bytes that the process may use. Zero derives it from the machine.
	MemoryLimit int64

	// AlertWebhook is an http or https URL that alerts are posted to, or empty. It is a secret.
	AlertWebhook string

	// Listen opens the gRPC, HTTP and peer ports: net.Listen by default.
	Listen func(network, address string) (net.Listener, error)
	// LookupHost returns the IP addresses of a name: the system's resolver by default.
	LookupHost func(ctx context.Context, host string) ([]string, error)
	// OpenFileLimit sets how many connections each port accepts. Zero asks the operating system.
	OpenFileLimit int
	// BootID returns an id that changes with each boot of the machine. Nil asks the operating system.
	BootID func() (string, error)
	// LogFS holds the raft logs. Nil is the real file system.
	LogFS vfs.FS
	// Now is the wall clock: time.Now by default. Only the Unix time of its results is used.
	Now func() time.Time
	// Monotonic is the clock by which the cluster time advances and rates are counted: the system's by default.
	Monotonic func() time.Duration
	// Dev, if set, lets an admin key advance the clock and inject faults. The defaults of Now and Monotonic then
	// include its clock offset. Raft's timers and all timeouts use neither, so an advance does not fire them.
	Dev *devstate.State
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

func (c Config) applyDefaults() Config {
	if len(c.Join) == 0 {
		c.Founders = cmp.Or(c.Founders, 1)
	}
	c.Partitions = cmp.Or(c.Partitions, DefaultPartitions)
	c.HeartbeatTimeout = cmp.Or(c.HeartbeatTimeout, replica.DefaultHeartbeatTimeout)
	c.ProbeInterval = cmp.Or(c.ProbeInterval, time.Second)
	c.ReplaceAfter = cmp.Or(c.ReplaceAfter, DefaultReplaceAfter)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Listen == nil {
		c.Listen = net.Listen
	}
	if c.LookupHost == nil {
		c.LookupHost = net.DefaultResolver.LookupHost
	}
	if c.BootID == nil {
		c.BootID = platform.BootID
	}
	now, monotonic := time.Now, clustertime.SystemMonotonic
	if dev := c.Dev; dev != nil {
		now = func() time.Time { return time.Now().Add(dev.ClockOffset()) }
		monotonic = func() time.Duration { return clustertime.SystemMonotonic() + dev.ClockOffset() }
	}
	if c.Now == nil {
		c.Now = now
	}
	if c.Monotonic == nil {
		c.Monotonic = monotonic
	}
	return c
}

func (c Config) computeConnectionLimits() connlimit.Limits {
	return connlimit.ComputeLimits(cmp.Or(c.OpenFileLimit, platform.GetOpenFileLimit()))
}

// getBootID returns "" if the machine has no boot id.
func (c Config) getBootID() string {
	id, err := c.BootID()
	if err != nil {
		c.Logger.Warn("the machine has no boot id, so every unclean stop counts as a loss of power", "error", err)
		return ""
	}
	return id
}
