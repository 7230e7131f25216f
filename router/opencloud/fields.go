package opencloud

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"strconv"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// isPresent reports whether a field is present and not null.
func isPresent(field json.RawMessage) bool {
	return field != nil && string(field) != "null"
}

// decodeString decodes a string field, which is empty if not given.
func (r *request) decodeString(name string, field json.RawMessage) string {
	if !isPresent(field) {
		return ""
	}
	text, ok := unquoteJSONString(field)
	if !ok {
		r.rejectInvalidf("%s must be a string of Unicode characters", name)
	}
	return text
}

// decodeBool decodes a boolean field, which is false if not given.
func (r *request) decodeBool(name string, field json.RawMessage) bool {
	if isPresent(field) && string(field) != "true" && string(field) != "false" {
		r.rejectInvalidf("%s must be true or false, not %s", name, quoteExcerpt(string(field)))
	}
	return string(field) == "true"
}

// maxArrayLength is above every configurable limit on a list, so that those limits give their own errors.
const maxArrayLength = 2048

// splitArray returns the elements of a valid JSON value, or false unless it is an array of at most
// maxLength. It stops there, because a slice of a long array would take many times the array's text.
func splitArray(array jsontext.Value, maxLength int) (elements []jsontext.Value, ok bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(array), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '[' {
		return nil, false
	}
	for decoder.PeekKind() != ']' {
		element, err := decoder.ReadValue()
		if err != nil || len(elements) == maxLength {
			return nil, false
		}
		end := int(decoder.InputOffset())
		elements = append(elements, array[end-len(element):end])
	}
	return elements, true
}

// decodeStrings decodes an array of strings.
func (r *request) decodeStrings(name string, field json.RawMessage) []string {
	elements, ok := splitArray(field, maxArrayLength)
	if isPresent(field) && !ok {
		r.rejectInvalidf("%s must be an array of at most %d strings", name, maxArrayLength)
	}
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = r.decodeString("each of "+name, element)
	}
	return texts
}

// decodeNumber decodes a numeric field, which is zero if not given.
func (r *request) decodeNumber(name string, field json.RawMessage) float64 {
	if !isPresent(field) {
		return 0
	}
	number, ok := parseNumber(string(field))
	if !ok {
		r.rejectInvalidf("%s must be a number that fits a 64-bit float", name)
	}
	return number
}

// decodeInteger decodes a field that is required.
func (r *request) decodeInteger(name string, field json.RawMessage) int64 {
	n, err := strconv.ParseInt(string(field), 10, 64)
	if err != nil {
		r.rejectInvalidf("%s is required, and must be a 64-bit integer", name)
	}
	return n
}

// parseTTL returns the ttl field in milliseconds, or nil if not given.
func (r *request) parseTTL() *int64 {
	if !isPresent(r.getField("ttl")) {
		return nil
	}
	text, ok := unquoteJSONString(r.getField("ttl"))
	if !ok {
		text = string(r.getField("ttl"))
	}
	return r.decodeDuration("ttl", text)
}

// parseDurationParam returns a parameter in milliseconds, or nil if it is absent.
func (r *request) parseDurationParam(name string) *int64 {
	if text := r.query.Get(name); text != "" {
		return r.decodeDuration(name, text)
	}
	return nil
}

func (r *request) decodeDuration(name, text string) *int64 {
	ms, ok := parseDuration(text)
	if !ok {
		r.rejectInvalidf(`%s must be a string of seconds such as "90s" or "0.25s", not %s`, name, quoteExcerpt(text))
	}
	return &ms
}

// parseCount reads a number of items. Zero means one, and a value above maximum is lowered to it.
func (r *request) parseCount(name string, maximum int32) int32 {
	return r.parsePageSize(name, 1, maximum)
}

// parsePageSize is parseCount in which zero means defaultSize.
func (r *request) parsePageSize(name string, defaultSize, maximum int32) int32 {
	text := r.query.Get(name)
	if text == "" {
		return defaultSize
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if n < 0 || err != nil && !errors.Is(err, strconv.ErrRange) {
		r.rejectInvalidf("%s must be an integer from 0 up, not %s", name, quoteExcerpt(text))
	}
	return min(cmp.Or(max(int32(n), 0), defaultSize), maximum)
}

// parseBounds reads a sorted map's filter.
func (r *request) parseBounds() (lower, upper *pb.Bound) {
	lower, upper, err := parseFilter(r.query.Get("filter"))
	if err != nil {
		r.rejectInvalidf("filter: %v", err)
	}
	return lower, upper
}

func (r *request) getPageToken() string {
	return r.query.Get("pageToken")
}

func newNumberKey(number float64) *pb.SortKey {
	return &pb.SortKey{Key: &pb.SortKey_Number{Number: number}}
}

func newTextKey(text string) *pb.SortKey {
	return &pb.SortKey{Key: &pb.SortKey_Text{Text: text}}
}
