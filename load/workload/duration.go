package workload

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var leadingDays = regexp.MustCompile(`^([0-9.]+)d`)

// parseDuration is time.ParseDuration that also takes days, as in 7d or 1d12h.
func parseDuration(text string) (time.Duration, error) {
	return time.ParseDuration(leadingDays.ReplaceAllStringFunc(text, func(days string) string {
		count, err := strconv.ParseFloat(strings.TrimSuffix(days, "d"), 64)
		if err != nil {
			return days
		}
		return strconv.FormatFloat(24*count, 'f', -1, 64) + "h"
	}))
}

// formatDuration writes d in the largest unit that divides it.
func formatDuration(d time.Duration) string {
	for i, unit := range []time.Duration{day, time.Hour, time.Minute} {
		if d >= unit && d%unit == 0 {
			return strconv.Itoa(int(d/unit)) + "dhm"[i:i+1]
		}
	}
	return d.String()
}

// roundDuration rounds nanoseconds down to a duration that a person would choose, of at least a second.
func roundDuration(nanoseconds float64) time.Duration {
	for _, unit := range []time.Duration{day, time.Hour, time.Minute, time.Second} {
		for _, count := range []time.Duration{30, 20, 10, 5, 2, 1} {
			if float64(count*unit) <= nanoseconds {
				return count * unit
			}
		}
	}
	return time.Second
}
