package datastore

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// maxExact is the end of the integers that a double holds without gaps.
const maxExact = 1 << 53

// parseInteger accepts a JSON number that is whole, however it is written: 12, 12.0 or 1.2e1.
func parseInteger(packed []byte) (n int64, ok bool) {
	if len(packed) == 0 || len(packed) > minPackBytes || packed[0] != plainCodec {
		return 0, false
	}
	text := string(packed[1:])
	if !strings.ContainsAny(text, ".eE") {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil
	}
	// A float would round. It only keeps out exponents that would take long to compute exactly.
	if x, err := strconv.ParseFloat(text, 64); err != nil || x == 0 {
		digits, _, _ := strings.Cut(strings.ToLower(text), "e")
		return 0, err == nil && strings.Trim(digits, "-0.") == ""
	}
	exact, ok := new(big.Rat).SetString(text)
	if !ok || !exact.IsInt() || !exact.Num().IsInt64() {
		return 0, false
	}
	return exact.Num().Int64(), true
}

// addIncrement returns the sum of an increment, or false if it overflows.
func addIncrement(old int64, increment *peerv1.DataOp) (sum int64, ok bool) {
	sum = old + increment.Number
	overflowed := (sum < old) != (increment.Number < 0)
	if !increment.Clamp {
		return sum, !overflowed
	}
	if overflowed {
		sum = old>>63 ^ math.MaxInt64 // The end of the range that it passed.
	}
	return min(max(sum, -maxExact), maxExact), true
}
