package api

import (
	"math"
	"strings"
	"time"
	"unicode/utf8"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	defaultTTLMs          = int64(45 * 24 * time.Hour / time.Millisecond)
	defaultInvisibilityMs = 30_000
)

func checkScope(scope pb.Scope) *pb.Error {
	if scope != pb.Scope_LIVE && scope != pb.Scope_TEST {
		return pb.Invalidf("scope must be LIVE or TEST, not %d", scope)
	}
	return nil
}

func checkText(field, text string, maxChars int64) *pb.Error {
	if !utf8.ValidString(text) {
		return pb.Invalidf("%s is not valid UTF-8", field)
	}
	if int64(len(text)) > maxChars {
		if chars := utf8.RuneCountInString(text); int64(chars) > maxChars {
			return pb.Invalidf("%s has %d characters; the limit is %d", field, chars, maxChars).WithLimit(maxChars)
		}
	}
	return nil
}

func checkIdentifier(field, text string, maxChars int64) *pb.Error {
	if strings.TrimSpace(text) == "" {
		return pb.Invalidf("%s must have 1 to %d characters, and not only whitespace", field, maxChars)
	}
	return checkText(field, text, maxChars)
}

func checkName(name string, limits *pb.Limits) *pb.Error {
	return checkIdentifier("name", name, limits.GetNameChars())
}

func checkKey(key string, limits *pb.Limits) *pb.Error {
	if err := checkIdentifier("key", key, limits.GetKeyChars()); err != nil {
		return err
	}
	for i := range len(key) {
		if key[i] < ' ' {
			return pb.Invalidf("key holds the control character %U; U+0000 to U+001F are not allowed", key[i])
		}
	}
	return nil
}

// normalizeNumber rejects what cannot be ordered, and turns -0 into 0.
func normalizeNumber(field string, n float64) (float64, *pb.Error) {
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, pb.Invalidf("%s must be a finite number, not %v", field, n)
	}
	if n == 0 {
		return 0, nil
	}
	return n, nil
}

// normalizeSortKey returns nil for a sort key that holds nothing. It makes a new message, so that
// fields that this node does not know stay out of the log.
func normalizeSortKey(field string, key *pb.SortKey, limits *pb.Limits) (*pb.SortKey, *pb.Error) {
	switch k := key.GetKey().(type) {
	case *pb.SortKey_Text:
		return &pb.SortKey{Key: k}, checkText(field, k.Text, limits.GetSortKeyChars())
	case *pb.SortKey_Number:
		n, err := normalizeNumber(field, k.Number)
		return &pb.SortKey{Key: &pb.SortKey_Number{Number: n}}, err
	default:
		return nil, nil
	}
}

// normalizeBound returns nil for a bound that bounds nothing. A bound's key need not be a valid one.
func normalizeBound(field string, bound *pb.Bound, limits *pb.Limits) (*pb.Bound, *pb.Error) {
	if bound == nil {
		return nil, nil
	}
	sortKey, err := normalizeSortKey(field+".sort_key", bound.SortKey, limits)
	if err != nil || sortKey == nil && bound.Key == nil {
		return nil, err
	}
	return &pb.Bound{SortKey: sortKey, Key: bound.Key}, checkText(field+".key", bound.GetKey(), limits.GetKeyChars())
}

func normalizeTTL(ttlMs *int64, limits *pb.Limits) (int64, *pb.Error) {
	seconds := limits.GetExpirationSeconds()
	switch {
	case ttlMs == nil:
		return min(defaultTTLMs, seconds*1000), nil
	case *ttlMs < 0 || *ttlMs > seconds*1000:
		return 0, pb.Errorf(pb.Status_InvalidExpirationTime, pb.Cause_NO_CAUSE,
			"expiration (ttl) must be 0 to %d seconds, not %.3f", seconds, float64(*ttlMs)/1000).WithLimit(seconds)
	}
	return *ttlMs, nil
}

func normalizeInvisibility(ms *int64) (int64, *pb.Error) {
	switch {
	case ms == nil:
		return defaultInvisibilityMs, nil
	case *ms < 0 || *ms > defaultTTLMs:
		return 0, pb.Invalidf("the invisibility timeout must be 0 to %d seconds, not %.3f", defaultTTLMs/1000, float64(*ms)/1000)
	}
	return *ms, nil
}

func checkCount(field string, count, limit int64) *pb.Error {
	if count < 1 || count > limit {
		return pb.Invalidf("%s must be 1 to %d, not %d", field, limit, count).WithLimit(limit)
	}
	return nil
}

// normalizeValue returns JSON text without its insignificant whitespace, and otherwise as it was sent.
func normalizeValue(value string, limits *pb.Limits) (string, *pb.Error) {
	if value == "" {
		return "", pb.Invalidf("value is required")
	}
	value, err := pb.CompactJSON("value", value)
	if err != nil {
		return "", err
	}
	if limit := limits.GetValueBytes(); int64(len(value)) > limit {
		return "", pb.Errorf(pb.Status_ItemValueSizeTooLarge, pb.Cause_NO_CAUSE,
			"value is %d bytes of JSON; the limit is %d", len(value), limit).WithLimit(limit)
	}
	if value == "null" {
		return "", pb.Invalidf("value must not be null")
	}
	return value, nil
}
