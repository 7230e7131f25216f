package datadir

import (
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const clockFile = "clock.json"

// SavedClusterTime returns the cluster time that was saved last, in Unix microseconds. It is only a hint for
// a start among clocks that disagree. It is 0 if the node belongs to no cluster, and 1 if it cannot be read.
func (d *Dir) SavedClusterTime() int64 {
	if d.Identity().ClusterID == "" {
		return 0
	}
	var saved peerv1.ClockReading
	if d.readMessage(clockFile, &saved) != nil {
		return 1
	}
	return max(saved.ClusterUs, 1)
}

// SaveClusterTime keeps the cluster time for the next start.
func (d *Dir) SaveClusterTime(now time.Time) error {
	return d.writeMessage(clockFile, &peerv1.ClockReading{ClusterUs: now.UnixMicro()})
}
