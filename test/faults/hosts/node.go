//go:build faults && linux

package hosts

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
)

// Node is a member of the cluster, running or not. Only the test's own goroutine may call its methods.
type Node struct {
	Name string
	// Conn is connected to the gRPC port, and sends the admin key.
	Conn *grpc.ClientConn
	// BaseURL is that of the HTTP port.
	BaseURL string

	cluster         *Cluster
	host            *host
	isInitialMember bool
	clockOffset     *atomic.Int64
	process         *process
	allowedExit     atomic.Pointer[regexp.Regexp]
}

func (c *Cluster) newNode(name string, h *host, isInitialMember bool) *Node {
	n := &Node{Name: name, cluster: c, host: h, isInitialMember: isInitialMember}
	n.BaseURL = "http://" + n.getAddress(httpPort)
	var err error
	n.Conn, err = grpc.NewClient("passthrough:///"+n.getAddress(grpcPort),
		append(wire.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()), wire.WithAPIKey(c.APIKey))...)
	c.requireNoError(err)
	n.mapClockOffset()
	n.createDisk()
	c.t.Cleanup(func() {
		n.Kill()
		_ = n.Conn.Close()
	})
	return n
}

func (n *Node) String() string             { return n.Name }
func (n *Node) getAddress(port int) string { return n.host.ip + ":" + strconv.Itoa(port) }
func (n *Node) getClockPath() string       { return filepath.Join(n.cluster.dataDir, n.Name+".clock") }

func (n *Node) mapClockOffset() {
	file, err := os.Create(n.getClockPath())
	n.cluster.requireNoError(err)
	defer file.Close()
	n.cluster.requireNoError(file.Truncate(8))
	shared, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	n.cluster.requireNoError(err)
	n.clockOffset = (*atomic.Int64)(unsafe.Pointer(&shared[0]))
}

// SetClockOffset sets the error of the node's wall clock, in a build with variant.AdjustableClock.
func (n *Node) SetClockOffset(offset time.Duration) { n.clockOffset.Store(int64(offset)) }

// CheckClusterTime requires that the node's cluster time is true time plus offset, within tolerance.
func (n *Node) CheckClusterTime(offset, tolerance time.Duration) error {
	ctx, cancel := context.WithTimeout(n.cluster.t.Context(), callTimeout)
	defer cancel()
	earliest := time.Now().Add(offset - tolerance)
	placement, err := pb.NewMemoryStoreClient(n.Conn).GetPlacement(ctx, &pb.GetPlacementRequest{})
	if err != nil {
		return err
	}
	if now := time.UnixMilli(placement.NowMs); now.Before(earliest) || now.After(time.Now().Add(offset+tolerance)) {
		return fmt.Errorf("the cluster time of %s is off by %s, expected %s", n, time.Until(now), offset)
	}
	return nil
}

// GetTerms returns the raft term of each of the node's replicas.
func (n *Node) GetTerms() map[string]float64 { return n.getMetricByGroup("playshard_raft_term") }

// GetLogBytes returns the size of the node's log of a group.
func (n *Node) GetLogBytes(group string) float64 {
	return n.getMetricByGroup("playshard_raft_log_bytes")[group]
}

func (n *Node) getMetricByGroup(metric string) map[string]float64 {
	page, err := n.fetchPage("/metrics")
	n.cluster.requireNoError(err)
	values := map[string]float64{}
	for line := range strings.Lines(page) {
		if sample, ok := strings.CutPrefix(strings.TrimSpace(line), metric+`{group="`); ok {
			group, value, _ := strings.Cut(sample, `"} `)
			values[group], err = strconv.ParseFloat(value, 64)
			n.cluster.requireNoError(err)
		}
	}
	return values
}

func (n *Node) fetchPage(path string) (string, error) {
	ctx, cancel := context.WithTimeout(n.cluster.t.Context(), callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.BaseURL+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+n.cluster.APIKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s of %s returned %s: %.200s", path, n, response.Status, body)
	}
	return string(body), err
}
