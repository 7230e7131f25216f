package opencloud

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	prefixFilter = regexp.MustCompile(`(?s)^\s*id\s*\.\s*startsWith\s*\(\s*(` + quotedPattern + `)\s*\)\s*$`)
	rangeTerm    = regexp.MustCompile(`^\s*(\w+)\s*([<>])=\s*(\S+)\s*$`)
)

// parsePrefix reads the one filter that listings of stores and of keys take.
func parsePrefix(filter string) (string, error) {
	if strings.TrimSpace(filter) == "" {
		return "", nil
	}
	if parts := prefixFilter.FindStringSubmatch(filter); parts != nil {
		if prefix, ok := unescapeFilterString(parts[1]); ok {
			return prefix, nil
		}
	}
	return "", fmt.Errorf(`expected id.startsWith("prefix"), not %s`, quoteExcerpt(filter))
}

// parseRange reads "field >= operand" or "field <= operand", or one of each joined by &&. A bound
// that is not given is nil.
func parseRange[T any](filter, field, operand string, parse func(string) (T, bool)) (lower, upper *T, err error) {
	if strings.TrimSpace(filter) == "" {
		return nil, nil, nil
	}
	for term := range strings.SplitSeq(filter, "&&") {
		parts := rangeTerm.FindStringSubmatch(term)
		if parts == nil || parts[1] != field {
			return nil, nil, fmt.Errorf("expected %[1]s >= or %[1]s <= and %s, or one of each joined by &&, not %s", field, operand, quoteExcerpt(term))
		}
		bound := &lower
		if parts[2] == "<" {
			bound = &upper
		}
		value, ok := parse(parts[3])
		switch {
		case !ok:
			return nil, nil, fmt.Errorf("%s is not %s", quoteExcerpt(parts[3]), operand)
		case *bound != nil:
			return nil, nil, fmt.Errorf("%s appears twice with the same operator", field)
		}
		*bound = &value
	}
	return lower, upper, nil
}

func (r *dataRequest) checkFilter(err error) {
	if err != nil {
		r.rejectInvalidf("filter: %v", err)
	}
}

func (r *dataRequest) parsePrefixFilter() string {
	prefix, err := parsePrefix(r.query.Get("filter"))
	r.checkFilter(err)
	return prefix
}

func (r *dataRequest) parseValueRange() (minimum, maximum *int64) {
	minimum, maximum, err := parseRange(r.query.Get("filter"), "entry", "a 64-bit integer", func(text string) (int64, bool) {
		n, ok := parseInteger(text)
		return n.value, ok && n.isWhole && n.inRange
	})
	r.checkFilter(err)
	return minimum, maximum
}

func (r *dataRequest) parseTimeRange() (minMs, maxMs int64) {
	from, to, err := parseRange(r.query.Get("filter"), "revision_create_time", "an RFC 3339 time", func(text string) (time.Time, bool) {
		if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
			text = text[1:last]
		}
		return parseTime(text)
	})
	r.checkFilter(err)
	return convertBoundsToMs(from, to)
}

// convertBoundsToMs returns the whole milliseconds within [from, to]. In a call zero means no bound, so a bound at
// or before the epoch becomes 1.
func convertBoundsToMs(from, to *time.Time) (minMs, maxMs int64) {
	if from != nil {
		minMs = max(from.Add(time.Millisecond-1).UnixMilli(), 1)
	}
	if to != nil {
		maxMs = max(to.UnixMilli(), 1)
	}
	return minMs, maxMs
}
