//go:build !linux && !darwin && !windows

package platform

import "errors"

func readBootID() (string, error) { return "", errors.ErrUnsupported }
