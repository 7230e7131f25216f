package opencloud

import (
	"net/url"
	"strings"
)

// maxSegments is above the length of any route, and bounds the work that a path can cause.
const maxSegments = 16

// routeTable finds the route for a path. http.ServeMux cannot: it cleans paths, and has no ":verb".
type routeTable []routePattern

// routePattern is a route with its pattern split into segments. The last segment may be {key}, which matches the
// rest of a path, and may have a verb after its placeholder.
type routePattern struct {
	route       Route
	segments    []string
	verb        string
	matchesRest bool
}

// pathParams holds the decoded values of a pattern's placeholders.
type pathParams struct {
	universe, name, scope, id string
	hasScope                  bool
}

// segment is a decoded part of a path, and the escaped path from that part on.
type segment struct {
	text, rest string
}

func newRouteTable(routes []Route) routeTable {
	return mapSlice(routes, func(route Route) routePattern {
		e := routePattern{route: route}
		stem := route.Pattern
		if i := strings.LastIndex(stem, "}:"); i >= 0 {
			stem, e.verb = stem[:i+1], stem[i+1:]
		}
		e.segments, e.matchesRest = strings.Split(stem, "/"), strings.HasSuffix(stem, "{key}")
		return e
	})
}

// matchRoute splits an escaped path and then decodes each segment once, so %2F stays inside a key. It
// returns the first route that matches, or nil.
func (t routeTable) matchRoute(method, escaped string) (*Route, pathParams) {
	segments := make([]segment, 0, maxSegments)
	for rest, more := escaped, true; more && len(segments) < maxSegments; {
		raw, after, found := strings.Cut(rest, "/")
		text, err := url.PathUnescape(raw)
		if err != nil {
			return nil, pathParams{}
		}
		segments = append(segments, segment{text, rest})
		rest, more = after, found
	}
	for i := range t {
		e := &t[i]
		if extra := len(segments) - len(e.segments); (extra == 0 || extra > 0 && e.matchesRest) && e.route.Method == method {
			if params, ok := e.matchSegments(segments); ok {
				return &e.route, params
			}
		}
	}
	return nil, pathParams{}
}

func (e *routePattern) matchSegments(segments []segment) (params pathParams, ok bool) {
	for i, patternSegment := range e.segments {
		text := segments[i].text
		if i == len(e.segments)-1 && (e.matchesRest || e.verb != "") {
			if text, ok = cutVerb(segments[i].rest, e.verb); !ok {
				return pathParams{}, false
			}
		}
		switch patternSegment {
		case "{universe}":
			params.universe = text
		case "{name}":
			params.name = text
		case "{scope}":
			params.scope, params.hasScope = text, true
		case "{id}", "{key}":
			params.id = text
		default:
			if text != patternSegment {
				return pathParams{}, false
			}
		}
	}
	return params, true
}

// cutVerb decodes what comes before a verb. An escaped colon starts no verb.
func cutVerb(escaped, verb string) (string, bool) {
	stem, found := strings.CutSuffix(escaped, verb)
	text, err := url.PathUnescape(stem)
	return text, found && err == nil
}

// getRawPath returns the path as the client sent it. EscapedPath alone would turn %2F into a slash
// in any path that also holds a character which the client should have escaped.
func getRawPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

// escapeSegment percent-encodes all but the unreserved characters, the colon included.
func escapeSegment(s string) string {
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}
