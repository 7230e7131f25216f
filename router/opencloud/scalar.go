package opencloud

import (
	"encoding/json"
	"encoding/json/jsontext"
	"math"
	"strconv"
	"strings"
	"time"
)

// maxDurationSeconds is the most that a time.Duration holds, and far above any limit.
const maxDurationSeconds = math.MaxInt64/int64(time.Second) - 1

// parseDuration reads seconds with up to nine decimals and an "s". It rounds up to a millisecond,
// so that what was above zero, or above a limit, stays so.
func parseDuration(text string) (ms int64, ok bool) {
	text, ok = strings.CutSuffix(text, "s")
	whole, fraction, hasPoint := strings.Cut(text, ".")
	if !ok || !isAllDigits(whole) || hasPoint && (!isAllDigits(fraction) || len(fraction) > 9) {
		return 0, false
	}
	// These are digits, so the only error is an overflow, for which ParseInt gives its maximum.
	seconds, _ := strconv.ParseInt(whole, 10, 64)
	nanos, _ := strconv.ParseInt(fraction+"000000000"[len(fraction):], 10, 64)
	return min(seconds, maxDurationSeconds)*1000 + (nanos+999_999)/1_000_000, true
}

func formatDuration(ms int64) string {
	return strconv.FormatFloat(float64(ms)/1000, 'f', -1, 64) + "s"
}

func isAllDigits(text string) bool {
	return text != "" && strings.TrimLeft(text, "0123456789") == ""
}

// noVersion is a version that no item has.
const noVersion = math.MaxUint64

// parseEtag returns the version that etag encodes. Etags are opaque, so one that this server never issued is a
// mismatch and not an error. That includes "0", which in a call means "absent".
func parseEtag(etag string) uint64 {
	version, err := strconv.ParseUint(etag, 10, 64)
	if err != nil || etag[0] == '0' {
		return noVersion
	}
	return version
}

func formatEtag(version uint64) string {
	return strconv.FormatUint(version, 10)
}

// formatTime truncates to whole seconds, as Roblox does.
func formatTime(ms int64) string {
	return time.UnixMilli(ms).UTC().Format(time.RFC3339)
}

// formatExactTime keeps any milliseconds, as Roblox does for data stores.
func formatExactTime(ms int64) string {
	if ms%1000 == 0 {
		return formatTime(ms)
	}
	return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z")
}

// parseTime reads RFC 3339. A time without a zone is in UTC.
func parseTime(text string) (time.Time, bool) {
	text = strings.ToUpper(text)
	when, err := time.Parse(time.RFC3339, text)
	if err != nil {
		when, err = time.Parse(time.RFC3339, text+"Z")
	}
	return when, err == nil
}

// parseNumber reads a JSON number that fits a float64. It turns -0 into 0, as the store does.
func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if number == 0 {
		number = 0
	}
	return number, err == nil && json.Valid([]byte(text))
}

// unquoteJSONString decodes a JSON string. It rejects half of a surrogate pair, because replacing that with
// U+FFFD would make two different keys equal.
func unquoteJSONString(quoted []byte) (text string, ok bool) {
	unquoted, err := jsontext.AppendUnquote(nil, quoted)
	return string(unquoted), err == nil
}

// formatDeadline keeps the milliseconds, which matter to a lock or a read.
func formatDeadline(ms int64) string {
	return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z")
}
