package opencloud

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxSafeInteger bounds the integers of v2, which Roblox passes through 64-bit floats.
const maxSafeInteger = 1 << 53

// dataParams maps each folded spelling of a data-store route's parameter to the one that endpoints use.
var dataParams = func() map[string]string {
	names := map[string]string{foldParamName("allowIfMissing"): "allowMissing", foldParamName("nextPageToken"): "pageToken"}
	for _, route := range listDataRoutes() {
		for _, name := range route.Inputs.Params {
			names[foldParamName(name)] = name
		}
	}
	return names
}()

func foldParamName(name string) string {
	return strings.ToLower(strings.ReplaceAll(name, "_", ""))
}

// canonicalizeDataParam accepts a name in any case, with or without underscores. It returns "" for an unknown one.
func canonicalizeDataParam(spelling string) string {
	return dataParams[foldParamName(spelling)]
}

// parseNewKey sets the request's key from the id parameter. An id in the body is an output field, and is ignored.
func (r *dataRequest) parseNewKey() {
	if r.id = r.query.Get("id"); r.id == "" {
		r.rejectInvalidf("the id query parameter is required")
	}
}

func (r *dataRequest) parseUsers() []int64 {
	if len(r.getField("users")) > smallBodyBytes { // Decoding it would take many times its size.
		r.recordError(pb.Errorf(pb.Status_UserIdLimitExceeded, pb.Cause_NO_CAUSE, "users is longer than %d bytes", smallBodyBytes))
		return nil
	}
	return mapSlice(r.decodeStrings("users", r.getField("users")), func(user string) int64 {
		id, _ := strconv.ParseInt(strings.TrimPrefix(user, "users/"), 10, 64)
		if user != formatUser(id) {
			r.recordError(pb.Errorf(pb.Status_AttributeFormatError, pb.Cause_NO_CAUSE, `each of users must be like "users/9", not %s`, quoteExcerpt(user)))
		}
		return id
	})
}

func formatUser(id int64) string {
	return "users/" + strconv.FormatInt(id, 10)
}

func (r *dataRequest) parseAttributes() string {
	if !isPresent(r.getField("attributes")) {
		return ""
	}
	return string(r.getField("attributes"))
}

// parseAmount reads the body of an increment.
func (r *dataRequest) parseAmount() int64 {
	if !isPresent(r.getField("amount")) {
		return 1
	}
	return r.parseDelta("amount", r.getNumberText(r.getField("amount")))
}

func (r *dataRequest) parseDelta(name, text string) int64 {
	n, ok := parseInteger(text)
	if !ok || !n.isWhole || !r.clamps && !n.inRange {
		r.rejectInvalidf("%s must be a 64-bit integer, not %s", name, quoteExcerpt(text))
	}
	return n.value
}

// parseOrderedValue rounds the body's value to an integer.
func (r *dataRequest) parseOrderedValue() int64 {
	n, ok := parseInteger(r.getNumberText(r.getField("value")))
	if !ok || !r.clamps && !n.inRange {
		r.recordError(pb.Errorf(pb.Status_ValueNotAllowed, pb.Cause_NO_CAUSE,
			"value is required, and must be a number within 64 bits, not %s", quoteExcerpt(string(r.getField("value")))))
	}
	return r.clampValue(n.value)
}

// getNumberText returns the text of a numeric field. In v1 it may be quoted, since JavaScript has no other
// way to send 64 bits.
func (r *dataRequest) getNumberText(field json.RawMessage) string {
	if text, quoted := unquoteJSONString(field); quoted && r.api.v1 {
		return text
	}
	return string(field)
}

func (r *dataRequest) clampValue(n int64) int64 {
	if !r.clamps {
		return n
	}
	return min(max(n, -maxSafeInteger), maxSafeInteger)
}

// parsedInteger is the int64 nearest to a number.
type parsedInteger struct {
	value int64
	// isWhole means that the number was not rounded, and inRange that it was not clamped.
	isWhole, inRange bool
}

// parseInteger reads a JSON number. Plain digits are exact. Any other form goes through a float, and
// halves round away from zero.
func parseInteger(text string) (n parsedInteger, ok bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || !json.Valid([]byte(text)) {
		return parsedInteger{}, false
	}
	if exact, err := strconv.ParseInt(text, 10, 64); err == nil {
		return parsedInteger{exact, true, true}, true
	}
	switch rounded := math.Round(number); {
	case rounded >= math.MaxInt64:
		return parsedInteger{math.MaxInt64, true, false}, true
	case rounded <= math.MinInt64:
		return parsedInteger{math.MinInt64, true, false}, true
	default:
		return parsedInteger{int64(rounded), rounded == number, true}, true
	}
}

// parseValueOrder reads the order of an ordered store's listing.
func (r *dataRequest) parseValueOrder() bool {
	switch order := strings.Join(strings.Fields(r.query.Get("orderBy")), " "); {
	case order == "value desc", order == "desc" && r.api.v1:
		return true
	case order != "" && order != "value" && order != "value asc" && (order != "asc" || !r.api.v1):
		r.rejectInvalidf(`orderBy must be "value" or "value desc", not %s`, quoteExcerpt(order))
	}
	return false
}
