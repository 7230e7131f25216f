package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/listen"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/test/testutil"
)

const (
	testTimeout  = testutil.Timeout
	pollInterval = 5 * time.Millisecond
)

// config reaches the node that the examples run against.
var config = client.Config{APIKey: "the-examples-admin-key", Universe: 1}

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(withExampleNode{m})
}

type withExampleNode struct{ *testing.M }

func (m withExampleNode) Run() int {
	dir, err := os.MkdirTemp("", "playshard-examples")
	check(err)
	defer os.RemoveAll(dir)
	const anyPort = "127.0.0.1:0"
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	node, err := cluster.Start(ctx, cluster.Config{
		Name: "n1", Dir: dir, Addresses: listen.Addresses{GRPC: anyPort, HTTP: anyPort, Peer: anyPort, Gossip: anyPort},
		AdminKey: func() (string, error) { return config.APIKey, nil },
	})
	check(err)
	defer node.Close()
	config.Addrs = []string{node.Self().Grpc}
	check(createExampleUniverse(ctx))
	return m.M.Run()
}

func createExampleUniverse(ctx context.Context) error {
	conn, err := grpc.NewClient(config.Addrs[0], grpc.WithTransportCredentials(insecure.NewCredentials()), wire.WithAPIKey(config.APIKey))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = pb.NewControlClient(conn).CreateUniverse(ctx, &pb.CreateUniverseRequest{Universe: 1, Users: 1000}, grpc.WaitForReady(true))
	return err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// dialCluster returns a client of a cluster's universe, with any changes to its Config.
func dialCluster(t testing.TB, c *clustertest.Cluster, changes ...func(*client.Config)) *client.Client {
	t.Helper()
	cfg := client.Config{Addrs: c.Addrs(), APIKey: c.APIKey, Universe: clustertest.Universe}
	for _, change := range changes {
		change(&cfg)
	}
	dialled, err := client.Dial(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { dialled.Close() })
	return dialled
}

func withAddrs(addrs ...string) func(*client.Config) {
	return func(cfg *client.Config) { cfg.Addrs = addrs }
}

func withRetryFor(d time.Duration) func(*client.Config) {
	return func(cfg *client.Config) { cfg.RetryFor = d }
}

// must is for calls that set a test up. Its panic names the line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprint("unexpected error: ", err))
	}
	return value
}

func getError[T any](_ T, err error) error { return err }

func listKeys[T any](items []client.Item[T]) []string {
	var keys []string
	for _, item := range items {
		keys = append(keys, item.Key)
	}
	return keys
}

// startAsync runs f in the background, and returns a function that waits for it.
func startAsync[T any](t *testing.T, f func() (T, error)) func() (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = f()
		done <- err
	}()
	return func() (T, error) {
		t.Helper()
		err := testutil.ReceiveWithTimeout(t, done)
		return value, err
	}
}
