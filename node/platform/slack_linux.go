package platform

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// WithTimerSlack calls start, and lets the timers of the processes that it starts be late by up to slack.
// A child takes its slack from the thread that forks it.
func WithTimerSlack(slack time.Duration, start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The slack is only a hint, so a sandbox that rejects it does no harm. Zero is the thread's default.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
	defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) }()
	return start()
}
