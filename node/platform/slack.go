package platform

import (
	"runtime"
	"time"
)

// ChooseTimerSlack returns how late the timers of serverCount servers on this machine may be, or 0 for the system's default.
//
// While a Go process is busy, its runtime wakes as often as every 20 µs to monitor it and to move work
// between cores. If there are no cores to spare, that only takes them from other servers.
func ChooseTimerSlack(serverCount int) time.Duration {
	if runtime.GOMAXPROCS(0) > serverCount {
		return 0
	}
	return 4 * time.Millisecond // About the wait for a core that is taken.
}
