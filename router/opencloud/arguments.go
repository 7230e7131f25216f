package opencloud

// This file parses the arguments of memory-store routes, in every form that published clients send. Endpoints
// never read the query or the body themselves. The arguments of data stores are in data_fields.go.

import (
	"strings"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// parseArguments reads the query of a memory-store route, whose parameters have one spelling each.
func (r *request) parseArguments(_ pathParams, raw string, in *Inputs) {
	r.parseQuery(raw, in, func(name string) string { return name })
	switch scope := r.query.Get("scope"); scope {
	case "", "LIVE":
	case "TEST":
		r.scope = pb.Scope_TEST
	default:
		r.rejectInvalidf("scope must be LIVE or TEST, not %s", quoteExcerpt(scope))
	}
}

// parseBoolParam reads a boolean parameter in any case, since Python writes True.
func (r *request) parseBoolParam(name string) bool {
	text := r.query.Get(name)
	if strings.EqualFold(text, "true") {
		return true
	}
	if text != "" && !strings.EqualFold(text, "false") {
		r.rejectInvalidf("%s must be true or false, not %s", name, quoteExcerpt(text))
	}
	return false
}

// parseNewID reads the id of an item to create. Clients from the beta put it in the body.
func (r *request) parseNewID() string {
	if id := r.query.Get("id"); id != "" {
		return id
	}
	id := r.decodeString("id", r.getField("id"))
	if id == "" {
		r.rejectInvalidf("the id query parameter is required")
	}
	return id
}

// parseIfVersion reads the etag, and returns nil if the write is unconditional.
func (r *request) parseIfVersion() *uint64 {
	etag := r.getFieldOrParam("etag")
	if etag == "" {
		return nil
	}
	return new(parseEtag(etag))
}

func (r *request) parseReadID() string {
	return r.getFieldOrParam("readId")
}

func (r *request) getFieldOrParam(name string) string {
	if text := r.decodeString(name, r.getField(name)); text != "" {
		return text
	}
	return r.query.Get(name)
}

// parseSortKey reads the two sort-key fields, of which clients send the unused one as null. With no
// key to return, cleared says that a field was null, as opposed to left out.
func (r *request) parseSortKey() (key *pb.SortKey, cleared bool) {
	number, text := r.getField("numericSortKey"), r.getField("stringSortKey")
	switch {
	case isPresent(number) && isPresent(text):
		r.rejectInvalidf("give numericSortKey or stringSortKey, not both")
		return nil, false
	case isPresent(number):
		return newNumberKey(r.decodeNumber("numericSortKey", number)), false
	case isPresent(text):
		return newTextKey(r.decodeString("stringSortKey", text)), false
	}
	return nil, number != nil || text != nil
}

// parseOrderBy reads orderBy. Whichever field it names, a sorted map has only one order.
func (r *request) parseOrderBy() bool {
	switch order := r.query.Get("orderBy"); order {
	case "", "id", "id asc", "asc", "sortKey":
	case "id desc", "desc", "value desc", "sortKey desc":
		return true
	default:
		r.rejectInvalidf(`orderBy must be "id" or "id desc", not %s`, quoteExcerpt(order))
	}
	return false
}

// parseInvisibility reads how long a queue read hides its items, nil if it does not say. Clients from
// the beta give whole seconds under another name, and expect 204 from an empty queue.
func (r *request) parseInvisibility() (ms *int64, beta bool) {
	seconds := r.query.Get("invisibilityTimeoutSeconds")
	name := "invisibilityWindow"
	if ms = r.parseDurationParam(name); ms == nil && seconds != "" {
		name = "invisibilityTimeoutSeconds"
		parsed, ok := parseDuration(seconds + "s")
		if !ok || !isAllDigits(seconds) {
			r.rejectInvalidf("%s must be a whole number of seconds, not %s", name, quoteExcerpt(seconds))
		}
		ms = &parsed
	}
	if ms != nil && *ms == 0 {
		r.rejectInvalidf("%s must be above zero", name)
	}
	return ms, seconds != ""
}
