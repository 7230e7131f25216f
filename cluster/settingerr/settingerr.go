// Package settingerr tags a configuration error with the settings that may have caused it, so that the
// command line can say where their values came from.
package settingerr

import (
	"fmt"
)

// Error is an error in a node's configuration.
type Error struct {
	// Settings are the flags of `playshard serve` that may be at fault, without their dashes.
	Settings []string
	Err      error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Wrap returns an *Error that tags err with settings, or nil if err is nil.
func Wrap(err error, settings ...string) error {
	if err == nil {
		return nil
	}
	return &Error{Settings: settings, Err: err}
}

// Invalidf returns an *Error about one setting.
func Invalidf(setting, format string, args ...any) error {
	return Wrap(fmt.Errorf(format, args...), setting)
}
