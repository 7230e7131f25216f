package load

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/load/report"
)

func TestLeaderMonitorCountsElectionAsOneFailover(t *testing.T) {
	m := &leaderMonitor{leaders: map[string]string{}, lastFailoverIndex: map[string]int{}}
	for second, leader := range []string{"", "n1", "n1", "", "", "n2", "n3", ""} {
		m.recordLeader("memory-0", leader, time.Duration(second)*time.Second)
		m.recordLeader("memory-1", "n2", time.Duration(second)*time.Second)
	}
	assert.Equal(t, []report.Failover{
		{AtSeconds: 3, Group: "memory-0", From: "n1", To: "n2"},
		{AtSeconds: 6, Group: "memory-0", From: "n2", To: "n3"},
		{AtSeconds: 7, Group: "memory-0", From: "n3"},
	}, m.failovers)
}
