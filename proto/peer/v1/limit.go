package peerv1

import "time"

const (
	// LimitWindow is how long a request unit counts against its limits.
	LimitWindow = time.Minute
	// ShareTTL is how long after requesting a share a node may use it.
	ShareTTL = 5 * time.Second
)

// MaxSpare is the most of a budget that a node holds beyond what it uses and needs.
func MaxSpare(limit int64) int64 { return limit / 20 }
