// Package client is Playshard's Go client: typed hash maps, sorted maps, queues, data stores and topics.
//
// Dial a cluster once, and share the Client among goroutines:
//
//	c, err := client.Dial(ctx, client.Config{Addrs: addrs, APIKey: key, Universe: 1})
//	...
//	defer c.Close()
//	coins := client.NewHashMap[int](c, "coins")
//	_, err = coins.Set(ctx, "ana", 100, client.TTL(time.Hour))
//
// Concurrent calls share frames on one stream per node, and each goes directly to the leader of its
// partition. When a node fails, the client sends the call again under the same write id, so a
// failover only adds latency, and every write applies once.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"sync"
	"time"

	"github.com/playshard/playshard/internal/datacall"
	"github.com/playshard/playshard/internal/ratelimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// The scopes of a universe, which hold separate data.
const (
	Live = pb.Scope_LIVE
	Test = pb.Scope_TEST
)

// DefaultRetryFor is the default of Config.RetryFor.
const DefaultRetryFor = 30 * time.Second

// Config says which cluster to use, and how.
type Config struct {
	// Addrs holds the host:port of the gRPC service of one or more nodes, or of a proxy in front of
	// them. The client finds the other nodes by itself.
	Addrs  []string
	APIKey string
	// Universe and Scope say whose data the handles reach.
	Universe int64
	Scope    pb.Scope
	// TLS secures every connection. With nil they are in plain text. A node that the client finds by
	// itself may have a certificate for its own address, or for any of Addrs.
	TLS *tls.Config
	// RetryFor is how long a call is sent again while the cluster cannot serve it. Zero
	// means DefaultRetryFor, and a negative value means never.
	RetryFor time.Duration
	// OnThrottle says what to do about the memory stores' request limits. The default reports each rejection.
	OnThrottle ThrottlePolicy
	// Now is the clock of the data stores' budgets, queues and cache, for tests. Nil means time.Now.
	Now func() time.Time
}

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	cfg              Config
	nodes            *clusterView
	ids              wire.WriteIDs
	throttles        ratelimit.ThrottleCache
	data             *datacall.Server
	messaging        messagingLimits
	firstTimePlayers firstTimeCounts

	closing  chan struct{}
	shutdown func()

	// Close waits for the queue reads, each of which may have an abandon to send, and for the locks' renewals.
	backgroundMu    sync.Mutex
	backgroundTasks sync.WaitGroup
	// cleanup bounds the abandons. It ends at most closeGracePeriod after closing.
	cleanup context.Context
}

// closeGracePeriod is how long Close lets abandoned queue reads reach the cluster.
const closeGracePeriod = 3 * time.Second

// Dial returns once any node in cfg.Addrs has accepted the API key, or all of them have failed to.
// ctx bounds only that.
func Dial(ctx context.Context, cfg Config) (*Client, error) {
	if err := cfg.validate(); err != nil {
		return nil, newError(err)
	}
	cfg.RetryFor = cmp.Or(cfg.RetryFor, DefaultRetryFor)
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	nodes, err := connectToCluster(ctx, cfg)
	if err != nil {
		return nil, err
	}
	cleanup, endCleanup := context.WithCancel(context.Background())
	c := &Client{cfg: cfg, nodes: nodes, closing: make(chan struct{}), cleanup: cleanup}
	c.data = newDataServer(c)
	c.shutdown = sync.OnceFunc(func() {
		c.backgroundMu.Lock()
		close(c.closing)
		c.backgroundMu.Unlock()
		grace := time.AfterFunc(closeGracePeriod, endCleanup)
		c.backgroundTasks.Wait()
		grace.Stop()
		endCleanup()
		nodes.close()
	})
	return c, nil
}

func (cfg *Config) validate() *pb.Error {
	if len(cfg.Addrs) == 0 {
		return pb.Invalidf("Config.Addrs needs the host:port of at least one node")
	}
	for _, r := range cfg.APIKey {
		if r < ' ' || r > '~' {
			return pb.Invalidf("the API key holds %q, and may hold only printable ASCII", r)
		}
	}
	return nil
}

// Close ends the calls in progress with ErrClosed, abandons their queue reads, and closes
// the connections. It always returns nil.
func (c *Client) Close() error {
	c.shutdown()
	return nil
}

// Units returns the request units that this client's calls have cost so far.
func (c *Client) Units() int64 {
	return c.nodes.units.Load()
}
