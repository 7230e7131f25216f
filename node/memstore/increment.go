package memstore

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxExact bounds sums of doubles: up to it, every integer has a double of its own.
const maxExact = 1<<53 - 1

func (s *Store) applyIncrement(op *peerv1.Op) *peerv1.Result {
	if !isMap(op.Kind) {
		return newUnsupportedResult(op)
	}
	old := s.lookUpKey(op)
	sort, value, deadline := sortKey(""), op.Value, s.now+op.TtlMs
	if old.exists {
		_, sort, value = old.record.decodeFields()
		if op.Merge.GetKeepDeadline() {
			deadline = old.record.deadline
		}
	}
	var code peerv1.Code
	if op.Kind == pb.Kind_SORTED_MAP {
		sort, code = addToSortKey(sort, op.Merge.GetDelta())
	} else {
		value, code = addToValue(value, op.Merge)
	}
	if code != peerv1.Code_OK {
		return newResult(code)
	}
	return s.commitRecord(op, &old, newRecord(op.Key, sort, value, s.serials.Last+1, deadline))
}

func addToSortKey(sort sortKey, delta string) (sortKey, peerv1.Code) {
	var number float64
	switch sort.class() {
	case textClass:
		return "", peerv1.Code_NOT_A_NUMBER
	case numberClass:
		number = sort.number()
	}
	sum, code := addDoubles(number, parseDouble(delta))
	return encodeSortKey(&pb.SortKey{Key: &pb.SortKey_Number{Number: sum}}), code
}

// addToValue treats an empty value as 0.
func addToValue(value string, m *peerv1.Merge) (sum string, code peerv1.Code) {
	switch {
	case value == "":
		value = "0"
	case value[0] != '-' && (value[0] < '0' || value[0] > '9'):
		return "", peerv1.Code_NOT_A_NUMBER
	}
	if isInteger(value) && isInteger(m.GetDelta()) {
		sum, code = addIntegers(value, m.GetDelta())
	} else {
		var double float64
		double, code = addDoubles(parseDouble(value), parseDouble(m.GetDelta()))
		text, _ := json.Marshal(double) // It is finite.
		sum = string(text)
	}
	if limit := m.GetMaxValueBytes(); limit > 0 && int64(len(sum)) > limit {
		return "", peerv1.Code_OVERFLOW
	}
	return sum, code
}

func isInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }

func addIntegers(value, delta string) (string, peerv1.Code) {
	a, errA := strconv.ParseInt(value, 10, 64)
	b, errB := strconv.ParseInt(delta, 10, 64)
	sum := a + b
	if errA != nil || errB != nil || (sum > a) != (b > 0) {
		return "", peerv1.Code_OVERFLOW
	}
	return strconv.FormatInt(sum, 10), peerv1.Code_OK
}

// parseDouble reads a JSON number. One that is too large becomes an infinity.
func parseDouble(number string) float64 {
	double, _ := strconv.ParseFloat(number, 64)
	return double
}

func addDoubles(a, b float64) (float64, peerv1.Code) {
	if math.Abs(a) > maxExact || math.Abs(b) > maxExact || math.Abs(a+b) > maxExact {
		return 0, peerv1.Code_OVERFLOW
	}
	return normalizeZero(a + b), peerv1.Code_OK
}
