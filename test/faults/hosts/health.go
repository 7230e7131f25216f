//go:build faults && linux

package hosts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// Timeout bounds every wait for the cluster.
	Timeout = 2 * time.Minute

	callTimeout       = 15 * time.Second
	pollInterval      = 50 * time.Millisecond
	slowWaitThreshold = 5 * time.Second
	replicationFactor = 3
)

// WaitUntil polls until check returns nil, and otherwise fails the test with its last error.
func (c *Cluster) WaitUntil(description string, check func() error) {
	c.t.Helper()
	start, nextLog := time.Now(), slowWaitThreshold
	for err := check(); err != nil; err = check() {
		switch elapsed := time.Since(start); {
		case c.t.Failed() || elapsed > Timeout:
			c.t.Fatalf("stopped waiting for %s after %s: %v", description, elapsed.Round(time.Second), err)
		case elapsed > nextLog:
			c.Logf("still waiting for %s: %v", description, err)
			nextLog *= 2
		}
		time.Sleep(pollInterval)
	}
}

// WaitUntilHealthy waits until CheckHealth succeeds.
func (c *Cluster) WaitUntilHealthy() *pb.ClusterStatus {
	c.t.Helper()
	return c.waitForStatus("health", c.CheckHealth)
}

// WaitUntilBalanced waits until CheckBalance succeeds.
func (c *Cluster) WaitUntilBalanced() *pb.ClusterStatus {
	c.t.Helper()
	return c.waitForStatus("balance", c.CheckBalance)
}

// GetStatus returns the coordinator's view.
func (c *Cluster) GetStatus() *pb.ClusterStatus {
	c.t.Helper()
	return c.waitForStatus("the status", c.fetchStatus)
}

func (c *Cluster) waitForStatus(description string, check func() (*pb.ClusterStatus, error)) (status *pb.ClusterStatus) {
	c.t.Helper()
	c.WaitUntil(description, func() (err error) {
		status, err = check()
		return err
	})
	return status
}

// CheckHealth requires that every node is ready and short of nothing, and that every group has a
// leader and all of its replicas.
func (c *Cluster) CheckHealth() (*pb.ClusterStatus, error) {
	nodes := c.GetNodes()
	for _, n := range nodes {
		if _, err := n.fetchPage("/readyz"); err != nil {
			return nil, err
		}
	}
	status, err := c.fetchStatus()
	if err != nil {
		return nil, err
	}
	isIncomplete := func(g *pb.ClusterStatus_Group) bool { return len(g.Replicas) != min(replicationFactor, len(nodes)) }
	hasShortage := func(n *pb.ClusterStatus_Node) bool { return n.Shortage != "" }
	if !status.Healthy || len(status.Nodes) != len(nodes) || slices.ContainsFunc(status.Groups, isIncomplete) || slices.ContainsFunc(status.Nodes, hasShortage) {
		return nil, fmt.Errorf("the status is %v", status)
	}
	return status, nil
}

// CheckBalance is CheckHealth, and also requires that no replica or leader is still to move.
func (c *Cluster) CheckBalance() (*pb.ClusterStatus, error) {
	status, err := c.CheckHealth()
	if err == nil && !status.Balanced {
		return nil, fmt.Errorf("the status is %v", status)
	}
	return status, err
}

func (c *Cluster) fetchStatus() (*pb.ClusterStatus, error) {
	status, err := c.FetchFullStatus()
	for _, group := range status.GetGroups() {
		group.Partitions = nil // They would dominate every message.
	}
	return status, err
}

// FetchFullStatus asks each node at most once. Only its result has the groups' partitions.
func (c *Cluster) FetchFullStatus() (*pb.ClusterStatus, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), callTimeout)
	defer cancel()
	var errs error
	for _, n := range c.GetNodes() {
		status, err := pb.NewControlClient(n.Conn).GetClusterStatus(ctx, &pb.GetClusterStatusRequest{})
		if err == nil {
			return status, nil
		}
		errs = errors.Join(errs, err)
	}
	return nil, errs
}

// GetPlacement returns which group holds each partition.
func (c *Cluster) GetPlacement() *pb.Placement {
	placement, err := pb.NewMemoryStoreClient(c.GetNodes()[0].Conn).GetPlacement(c.t.Context(), &pb.GetPlacementRequest{})
	c.requireNoError(err)
	return placement
}
