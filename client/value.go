package client

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// marshalOptions give the output of encoding/json, with two differences: invalid UTF-8 is an error
// instead of U+FFFD, and no character gets an optional escape, which would count six bytes toward
// the size limit.
var marshalOptions = jsonv2.JoinOptions(
	json.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false),
)

// encodeValue returns a value's JSON text. The cluster checks a json.RawMessage, which goes as it is.
func encodeValue[T any](value T) (string, error) {
	switch v := any(value).(type) {
	case json.RawMessage:
		if !utf8.Valid(v) {
			return "", newErrorf(pb.Status_InvalidRequest, "value holds text that is not valid UTF-8; use []byte for binary data")
		}
		return string(v), nil
	case string:
		if needsNoEscapes(v) {
			return `"` + v + `"`, nil
		}
	case int:
		return strconv.Itoa(v), nil
	case int64:
		return strconv.FormatInt(v, 10), nil
	}
	return marshalValue(value)
}

// marshalValue takes its own copy of the value, so that the faster cases of encode allocate none. Through
// the pointer, it finds the marshalers that have pointer receivers, such as big.Int's.
func marshalValue[T any](value T) (string, error) {
	text, err := jsonv2.Marshal(&value, marshalOptions)
	if err != nil {
		return "", newErrorf(pb.Status_InvalidRequest, "value cannot be encoded as JSON: %w", err)
	}
	return string(text), nil
}

// needsNoEscapes reports whether a string needs no escapes between JSON's quotes.
func needsNoEscapes(s string) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			return false
		}
	}
	return utf8.ValidString(s)
}

// decodeValue parses JSON text. A number that is decoded into an interface is a json.Number, which keeps its digits.
func decodeValue[T any](text string) (T, error) {
	var value T
	switch v := any(&value).(type) {
	case *json.RawMessage:
		*v = json.RawMessage(text)
		return value, nil
	case *string:
		if len(text) >= 2 && text[0] == '"' && !strings.Contains(text, `\`) {
			*v = text[1 : len(text)-1]
			return value, nil
		}
	case *int:
		if n, err := strconv.Atoi(text); err == nil {
			*v = n
			return value, nil
		}
	case *int64:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			*v = n
			return value, nil
		}
	}
	return unmarshalValue[T](text)
}

func unmarshalValue[T any](text string) (T, error) {
	var value, none T
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return none, err
	}
	return value, nil
}

// checkRewritable returns a DecodeError if an update would alter the stored text: half of a surrogate
// pair, such as "\ud83d", decodes to U+FFFD unless T is json.RawMessage.
func checkRewritable[T any](key, text string) error {
	if _, isRaw := any((*T)(nil)).(*json.RawMessage); isRaw || !strings.Contains(text, `\u`) {
		return nil
	}
	if _, err := jsontext.AppendFormat(nil, text, jsontext.AllowDuplicateNames(true)); err != nil {
		return &DecodeError{Key: key, Value: json.RawMessage(text), Err: fmt.Errorf("an update would alter its text; use json.RawMessage: %w", err)}
	}
	return nil
}

// DecodeError says that a stored value does not fit the handle's type.
type DecodeError struct {
	// Key is the item's key, or in a queue its id. For a message it is the topic.
	Key   string
	Value json.RawMessage
	Err   error
}

func (e *DecodeError) Error() string {
	return fmt.Sprintf("the value of %q does not fit its Go type: %v", e.Key, e.Err)
}

func (e *DecodeError) Unwrap() error { return e.Err }

func decodeItemValue[T any](item *pb.Item) (T, error) {
	value, err := decodeValue[T](item.Value)
	if err != nil {
		return value, &DecodeError{Key: item.Key, Value: json.RawMessage(item.Value), Err: err}
	}
	return value, nil
}
