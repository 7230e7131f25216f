package opencloud

// This file parses the query and the body of a request, and rejects the parameters and fields that
// its route would ignore. Roblox ignores them, so a misspelled ttl there keeps an item for 45 days.

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxReportedNames bounds the unknown names that one error message lists.
const maxReportedNames = 8

// Inputs names the query parameters and body fields that a route accepts.
type Inputs struct {
	Params, Fields []string
	// ignoredParams and ignoredFields are accepted and have no effect: published clients send them, or
	// they are output fields of a resource that is sent back whole.
	ignoredParams, ignoredFields []string
	// hasBareValue says that the body is a value, and not an object of fields.
	hasBareValue bool
}

func withParams(names ...string) Inputs { return Inputs{Params: names} }

func (in Inputs) withFields(names ...string) Inputs {
	in.Fields = slices.Concat(in.Fields, names)
	return in
}

func (in Inputs) withIgnoredFields(names ...string) Inputs {
	in.ignoredFields = names
	return in
}

func (in Inputs) withIgnoredParams(names ...string) Inputs {
	in.ignoredParams = names
	return in
}

func (in Inputs) withBareValue() Inputs {
	in.hasBareValue = true
	return in
}

// parseQuery sets r.query, under the names that canonicalize returns. A semicolon is data. An empty
// parameter counts as absent, so its name may be unknown.
func (r *request) parseQuery(raw string, in *Inputs, canonicalize func(string) string) {
	if raw == "" {
		return
	}
	sent, err := url.ParseQuery(strings.ReplaceAll(raw, ";", "%3B"))
	if err != nil {
		r.rejectInvalidf("the query is malformed: %v", err)
	}
	r.query = make(url.Values, len(sent))
	var unknown []string
	for _, spelling := range slices.Sorted(maps.Keys(sent)) {
		name := canonicalize(spelling)
		if !slices.Contains(in.Params, name) {
			if cmp.Or(sent[spelling]...) != "" && !slices.Contains(in.ignoredParams, name) {
				unknown = append(unknown, spelling)
			}
			continue
		}
		for _, value := range sent[spelling] {
			if earlier := r.query.Get(name); earlier == "" {
				r.query.Set(name, value)
			} else if value != "" && value != earlier {
				r.rejectInvalidf("the query parameter %s is given twice, as %s and %s", name, quoteExcerpt(earlier), quoteExcerpt(value))
			}
		}
	}
	r.rejectUnknown("query parameter", unknown, in.Params)
}

// bodyField is a member of a request's body. Its value is a slice of the body.
type bodyField struct {
	name  string
	value jsontext.Value
}

// getField returns the JSON text of a body field, or nil if it is absent. name is one of the route's Fields.
func (r *request) getField(name string) jsontext.Value {
	for _, f := range r.fields {
		if f.name == name {
			return f.value
		}
	}
	return nil
}

// parseBody sets r.fields, and matches their names in any case. An empty body is {}, whatever the
// content type. A null field counts as unused, so its name may be unknown.
func (r *request) parseBody(text []byte, in *Inputs) {
	if trimmed := bytes.TrimSpace(text); r.err != nil || len(trimmed) == 0 || string(trimmed) == "null" {
		return
	}
	if !utf8.Valid(text) {
		r.rejectInvalidf("the body is not valid UTF-8")
		return
	}
	var unknown []string
	err := visitMembers(text, func(spelling string, value jsontext.Value) {
		matches := func(name string) bool { return strings.EqualFold(name, spelling) }
		switch i := slices.IndexFunc(in.Fields, matches); {
		case i >= 0 && r.getField(in.Fields[i]) == nil:
			r.fields = append(r.fields, bodyField{in.Fields[i], value})
		case i >= 0:
			r.rejectInvalidf("the body field %s is given twice", in.Fields[i])
		case isPresent(value) && !slices.ContainsFunc(in.ignoredFields, matches) && len(unknown) < maxReportedNames:
			unknown = append(unknown, spelling)
		}
	})
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		r.rejectInvalidf("the body is not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	} else if err != nil {
		r.rejectInvalidf("the body must be a JSON object")
	}
	r.rejectUnknown("body field", unknown, in.Fields)
}

// visitMembers calls visit with each member of text, which must be one JSON object. A value may hold
// duplicate names and half of a surrogate pair, since it is stored as it is.
func visitMembers(text []byte, visit func(name string, value jsontext.Value)) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return cmp.Or(err, errors.New("not an object"))
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		end := int(decoder.InputOffset())
		visit(name, text[end-len(value):end])
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	if end := decoder.InputOffset(); len(bytes.TrimSpace(text[end:])) > 0 {
		return &jsontext.SyntacticError{ByteOffset: end, Err: errors.New("unexpected text after the object")}
	}
	return nil
}

// rejectUnknown fails the request if unknown is not empty. kind says what the names are.
func (r *request) rejectUnknown(kind string, unknown, accepted []string) {
	if len(unknown) == 0 {
		return
	}
	names := mapSlice(unknown[:min(len(unknown), maxReportedNames)], quoteExcerpt)
	r.rejectInvalidf("unknown %s %s; this route accepts %s", kind, strings.Join(names, ", "), cmp.Or(strings.Join(accepted, ", "), "none"))
}
