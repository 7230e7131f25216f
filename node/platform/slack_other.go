//go:build !linux

package platform

import "time"

// WithTimerSlack calls start. Only Linux has timer slack to pass on.
func WithTimerSlack(_ time.Duration, start func() error) error { return start() }
