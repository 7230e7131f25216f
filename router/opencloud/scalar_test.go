package opencloud

import (
	"encoding/json"
	"math"
	"regexp"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

var (
	validDurations = map[string]int64{
		"0s": 0, "90s": 90_000, "0.25s": 250, "007s": 7000, "3888000s": 3_888_000_000,
		"0.000000001s": 1, "3888000.000000001s": 3_888_000_001, "1.999999999s": 2000,
		"99999999999999999999999s": maxDurationSeconds * 1000,
	}
	invalidDurations = []string{
		"", "s", "90", "5m", "PT5S", "5ms", "-1s", "+1s", "1.s", ".5s", "1e3s", " 1s", "1s ", "1S", "1.0000000001s", "1.2.3s", "٣s",
	}
)

func TestParseDuration(t *testing.T) {
	for text, expected := range validDurations {
		ms, ok := parseDuration(text)
		require.True(t, ok, text)
		require.Equal(t, expected, ms, text)
	}
	for _, text := range invalidDurations {
		_, ok := parseDuration(text)
		require.False(t, ok, text)
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range validDurations {
		f.Add(text)
	}
	for _, text := range invalidDurations {
		f.Add(text)
	}
	grammar := regexp.MustCompile(`^[0-9]+(\.[0-9]{1,9})?s$`)
	f.Fuzz(func(t *testing.T, text string) {
		ms, ok := parseDuration(text)
		require.Equal(t, grammar.MatchString(text), ok)
		if !ok {
			return
		}
		expected, err := time.ParseDuration(text)
		if err != nil || expected > math.MaxInt64-2*time.Second {
			require.GreaterOrEqual(t, ms, (maxDurationSeconds-1)*1000)
			return
		}
		require.Equal(t, int64((expected+time.Millisecond-1)/time.Millisecond), ms)
		again, _ := parseDuration(formatDuration(ms))
		require.Equal(t, ms, again)
	})
}

// An etag parses to a version only if it equals formatEtag of that version.
func FuzzParseEtag(f *testing.F) {
	for _, seed := range []string{"", "0", "1", "01", "+1", "-1", "1.0", `"1"`, "281474976710657", "18446744073709551616", "abc"} {
		f.Add(seed, uint64(len(seed)))
	}
	f.Fuzz(func(t *testing.T, etag string, version uint64) {
		parsed := parseEtag(etag)
		require.NotZero(t, parsed)
		if parsed != noVersion {
			require.Equal(t, etag, formatEtag(parsed))
		}
		if version != 0 {
			require.Equal(t, version, parseEtag(formatEtag(version)))
		}
	})
}

func TestUnquoteRejectsLoneSurrogate(t *testing.T) {
	for quoted, expected := range map[string]bool{
		`"\ud83d\ude00"`: true, `"\uFFFD` + "\uFFFD" + `"`: true, `"\\ud800"`: true,
		`"\ud800"`: false, `"\ufffd\udc00"`: false, `"\\ufffd\ud800"`: false, `7`: false,
	} {
		_, ok := unquoteJSONString([]byte(quoted))
		require.Equal(t, expected, ok, quoted)
	}
}

func FuzzUnquote(f *testing.F) {
	for _, seed := range []string{"", "<é😀>", "\uFFFD", `\ufffd`, "\\\uFFFD\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted, err := json.Marshal(text)
		require.NoError(t, err)
		actual, ok := unquoteJSONString(quoted)
		require.True(t, ok)
		require.Equal(t, utf8.ValidString(text), actual == text)
	})
}

func TestParseNumberAcceptsOnlyFiniteJSON(t *testing.T) {
	for _, text := range []string{"", "NaN", "Inf", "1e999", "0x10", "1_0", "+1", "01", "1.", `"1"`, "true"} {
		_, ok := parseNumber(text)
		require.False(t, ok, text)
	}
	zero, ok := parseNumber("-0.0")
	require.True(t, ok)
	require.False(t, math.Signbit(zero))
}

func TestTimesAreTruncatedUTC(t *testing.T) {
	require.Equal(t, "2027-01-05T10:10:00Z", formatTime(time.Date(2027, 1, 5, 10, 10, 0, 999e6, time.UTC).UnixMilli()))
}
