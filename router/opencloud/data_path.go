package opencloud

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// versionID matches the id of a standard entry's version.
var versionID = regexp.MustCompile(`^[0-9A-F]{16}\.[0-9A-F]{10}\.[0-9A-F]{16}\.01$`)

// formatStorePath returns the "path" field of a store in the request's universe and API.
func (r *dataRequest) formatStorePath(store string) string {
	collection := "/data-stores/"
	switch r.api {
	case orderedV2:
		collection = "/ordered-data-stores/"
	case orderedV1:
		collection = "/orderedDataStores/"
	}
	return "universes/" + strconv.FormatInt(r.universe, 10) + collection + escapeName(store)
}

// formatEntryPath returns the "path" field of an entry in the request's store. With no scope it is unscoped.
func (r *dataRequest) formatEntryPath(scope, id string) string {
	if scope != "" {
		scope = "/scopes/" + escapeName(scope)
	}
	return escapeSuffix(r.formatStorePath(r.name) + scope + "/entries/" + escapeName(id))
}

// escapeName percent-encodes only what would break a URL that the name is pasted into, because some
// clients read names out of a path without decoding them.
func escapeName(name string) string {
	needsEscape := func(char rune) bool { return strings.ContainsRune(`%/?#\`, char) || unicode.IsControl(char) }
	if !strings.ContainsFunc(name, needsEscape) {
		return name
	}
	var out strings.Builder
	for _, char := range name {
		if needsEscape(char) {
			out.WriteString(url.QueryEscape(string(char)))
		} else {
			out.WriteRune(char)
		}
	}
	return out.String()
}

// escapeSuffix escapes a final space, which a URL parser would drop, and the colon of a name that ends like a
// verb.
func escapeSuffix(path string) string {
	if stem, ok := strings.CutSuffix(path, " "); ok {
		return stem + "%20"
	}
	if before, after, ok := strings.CutLast(path, ":"); ok {
		switch verb := after; verb {
		case "increment", "listRevisions", "removeRevision", "undelete", "snapshot":
			return before + "%3A" + verb
		}
	}
	return path
}
