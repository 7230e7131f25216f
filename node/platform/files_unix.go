//go:build unix

package platform

import (
	"math"
	"syscall"
)

// GetOpenFileLimit returns how many file descriptors this process may have open. Go's runtime has
// raised the soft limit as far as the hard one allows.
func GetOpenFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
