package load

import (
	"context"
	"fmt"
	"time"

	"github.com/playshard/playshard/load/report"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	pollInterval = 250 * time.Millisecond
	pollTimeout  = 2 * time.Second
	maxFailovers = 1000
)

// leaderMonitor notes each change of a group's leader that the cluster's status shows.
type leaderMonitor struct {
	cluster   cluster
	start     time.Time
	failovers []report.Failover

	leaders           map[string]string // By group; empty while it has none.
	lastFailoverIndex map[string]int    // By group, the index of its last failover.
	pollError         error             // Why the last poll saw nothing.
}

// newLeaderMonitor takes a first poll, against which later ones are compared.
func newLeaderMonitor(ctx context.Context, c cluster) *leaderMonitor {
	m := &leaderMonitor{cluster: c, leaders: map[string]string{}, lastFailoverIndex: map[string]int{}}
	m.poll(ctx)
	m.start = time.Now()
	return m
}

// run polls until ctx ends, and shows each failover as it is seen.
func (m *leaderMonitor) run(ctx context.Context, progress *report.Progress) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for m.pollError == nil || pb.ErrorFrom(m.pollError).Status != pb.Status_AccessDenied {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		known := len(m.failovers)
		m.poll(ctx)
		for _, failover := range m.failovers[known:] {
			progress.Printf("Failover %s.", failover)
		}
	}
}

func (m *leaderMonitor) poll(ctx context.Context) {
	status, err := m.cluster.getStatus(ctx, pollTimeout)
	if ctx.Err() != nil {
		return
	}
	m.pollError = err
	for _, group := range status.GetGroups() {
		m.recordLeader(group.Id, group.Leader, time.Since(m.start))
	}
}

func (m *leaderMonitor) recordLeader(group, leader string, at time.Duration) {
	before := m.leaders[group]
	m.leaders[group] = leader
	switch i, failed := m.lastFailoverIndex[group]; {
	case leader == before:
	case before == "":
		if failed && m.failovers[i].To == "" {
			m.failovers[i].To = leader
		}
	case len(m.failovers) < maxFailovers:
		m.lastFailoverIndex[group] = len(m.failovers)
		m.failovers = append(m.failovers, report.Failover{AtSeconds: float64(at.Milliseconds()) / 1000, Group: group, From: before, To: leader})
	}
}

func (m *leaderMonitor) listNotes() []string {
	if m.pollError == nil {
		return nil
	}
	return []string{fmt.Sprintf("Failovers may be missing, because the cluster's status could not be read: %v", m.pollError)}
}
