package transfer

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	scopeField    = "scope"
	keyField      = "key"
	valueField    = "value"
	userIDsField  = "userIds"
	metadataField = "metadata"
)

// fieldsByKind has the fields that a line may have.
var fieldsByKind = map[pb.Kind][]string{
	pb.Kind_HASH_MAP:           {keyField, valueField, ttlField},
	pb.Kind_SORTED_MAP:         {keyField, valueField, sortKeyField, ttlField},
	pb.Kind_QUEUE:              {valueField, priorityField, ttlField},
	pb.Kind_DATA_STORE:         {scopeField, keyField, valueField, userIDsField, metadataField},
	pb.Kind_ORDERED_DATA_STORE: {scopeField, keyField, valueField},
}

func writeEntryLine(w io.Writer, e *pb.Entry) error {
	return writeJSONLine(w, struct {
		Scope    string         `json:"scope"`
		Key      string         `json:"key"`
		Value    jsontext.Value `json:"value"`
		UserIDs  []int64        `json:"userIds,omitempty"`
		Metadata jsontext.Value `json:"metadata,omitempty"`
	}{e.Scope, e.Key, jsontext.Value(e.Value), e.UserIds, jsontext.Value(cmp.Or(e.Metadata, "{}"))})
}

// writeJSONLine writes an object and its line feed in one call of w.Write.
func writeJSONLine(w io.Writer, object any) error {
	line, err := json.Marshal(object, pb.MarshalOptions)
	if err != nil {
		return err
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// parseLine returns the write that a line asks for, once it has passed the cluster's own checks.
func (s *Store) parseLine(line []byte) (lineCall, error) {
	f, err := splitFields(line, fieldsByKind[s.Kind])
	if err != nil {
		return lineCall{}, err
	}
	for _, name := range []string{keyField, valueField} {
		if f[name] == "" && slices.Contains(fieldsByKind[s.Kind], name) {
			return lineCall{}, fmt.Errorf("%q is missing", name)
		}
	}
	switch s.Kind {
	case pb.Kind_DATA_STORE:
		return s.parseEntry(f, s.buildStandardSet)
	case pb.Kind_ORDERED_DATA_STORE:
		return s.parseEntry(f, s.buildOrderedSet)
	case pb.Kind_QUEUE:
		return s.parseQueueItem(f)
	default:
		return s.parseMapItem(f)
	}
}

func (s *Store) parseEntry(f fields, buildCall func(scope, key string, f fields) (*pb.DataCall, error)) (lineCall, error) {
	scope, scopeErr := f.parseText(scopeField, cmp.Or(s.Scope, pb.GlobalScope))
	key, keyErr := f.parseText(keyField, "")
	call, callErr := buildCall(scope, key, f)
	if err := cmp.Or(scopeErr, keyErr, callErr); err != nil {
		return lineCall{}, err
	}
	if rejection := cmp.Or(s.Sizes.CheckScope(scope), call.Clean(s.Sizes, 0)); rejection != nil {
		return lineCall{}, rejection
	}
	return lineCall{call: &pb.Call{Request: &pb.Call_Data{Data: call}}, target: target{scope, key}}, nil
}

func (s *Store) buildStandardSet(scope, key string, f fields) (*pb.DataCall, error) {
	set := &pb.SetEntryRequest{Universe: s.Universe, Store: s.Name, Scope: scope, Key: key, Value: f[valueField]}
	if f.has(metadataField) {
		set.Metadata = f[metadataField]
	}
	var err error
	if set.UserIds, err = f.parseUserIDs(); err != nil {
		return nil, err
	}
	return &pb.DataCall{Request: &pb.DataCall_Set{Set: set}}, nil
}

func (s *Store) buildOrderedSet(scope, key string, f fields) (*pb.DataCall, error) {
	value, err := parseInteger(f[valueField])
	if err != nil {
		return nil, fmt.Errorf("%q is %.60s, and in an ordered store must be a 64-bit integer, in plain digits", valueField, f[valueField])
	}
	set := &pb.SetOrderedRequest{Universe: s.Universe, Store: s.Name, Scope: scope, Key: key, Value: value}
	return &pb.DataCall{Request: &pb.DataCall_OrderedSet{OrderedSet: set}}, nil
}

// fields holds the JSON text of each of a line's members.
type fields map[string]string

func (f fields) has(name string) bool { return f[name] != "" && f[name] != "null" }

// plainInteger matches the only JSON numbers that have a single spelling as text.
var plainInteger = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

// parseText decodes a string field. An integer, such as a user id that is a key, stands for its digits.
func (f fields) parseText(name, defaultValue string) (string, error) {
	if !f.has(name) {
		return defaultValue, nil
	}
	if plainInteger.MatchString(f[name]) {
		return f[name], nil
	}
	text, err := jsontext.AppendUnquote(nil, f[name])
	if err != nil {
		return "", fmt.Errorf("%q is %.60s, and must be a string of Unicode text, in quotes, or an integer in plain digits", name, f[name])
	}
	return string(text), nil
}

func (f fields) parseUserIDs() ([]int64, error) {
	if !f.has(userIDsField) {
		return nil, nil
	}
	var elements []jsontext.Value
	err := json.Unmarshal([]byte(f[userIDsField]), &elements)
	ids := make([]int64, len(elements))
	for i := 0; i < len(ids) && err == nil; i++ {
		ids[i], err = parseInteger(string(elements[i]))
	}
	if err != nil {
		return nil, fmt.Errorf("%q is %.60s, and must be an array of integers", userIDsField, f[userIDsField])
	}
	return ids, nil
}

// parseInteger parses a JSON value that is a 64-bit integer, with or without quotes. JavaScript tools
// quote integers to keep all of their digits.
func parseInteger(value string) (int64, error) {
	return strconv.ParseInt(strings.Trim(value, `"`), 10, 64)
}

// splitFields returns the members of a JSON object. It rejects an unknown or duplicate member, which would be
// lost.
func splitFields(line []byte, known []string) (fields, error) {
	if !utf8.Valid(line) {
		return nil, errors.New("it is not valid UTF-8; save the file as UTF-8")
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(line), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, fmt.Errorf(`it starts with %.20q; each line must be one JSON object, with the fields %s`, line, strings.Join(known, ", "))
	}
	f := fields{}
	for d.PeekKind() != '}' {
		name, value, err := readMember(d)
		if err != nil {
			return nil, fmt.Errorf("it is not one whole JSON object: %.200s", strings.TrimPrefix(err.Error(), "jsontext: "))
		}
		i := slices.IndexFunc(known, func(field string) bool { return strings.EqualFold(field, name) })
		if i < 0 {
			return nil, fmt.Errorf("the field %.60q is unknown; a line may have %s", name, strings.Join(known, ", "))
		}
		if f[known[i]] != "" {
			return nil, fmt.Errorf("%q is given twice", known[i])
		}
		f[known[i]] = value
	}
	_, err := d.ReadToken()
	if rest := bytes.TrimSpace(line[d.InputOffset():]); len(rest) > 0 {
		return nil, fmt.Errorf("%.20q follows the object; each needs a line of its own, ended by LF or CRLF, with no comma", rest)
	}
	return f, err
}

func readMember(d *jsontext.Decoder) (name, value string, err error) {
	token, err := d.ReadToken()
	if err != nil {
		return "", "", err
	}
	name = token.String()
	raw, err := d.ReadValue()
	return name, string(raw), err
}
