package settings

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads a Go duration, a number of days such as 45d, or a bare number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	unit := time.Second
	number, isDays := strings.CutSuffix(text, "d")
	if isDays {
		unit = 24 * time.Hour
	}
	if n, err := strconv.ParseFloat(number, 64); err == nil && math.Abs(n*float64(unit)) < math.MaxInt64 {
		return time.Duration(math.Round(n * float64(unit))), nil
	}
	return 0, errors.New("give a number of seconds, or a duration such as 500ms, 10m or 45d")
}
