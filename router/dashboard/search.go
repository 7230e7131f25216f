package dashboard

import (
	"slices"
	"strings"
	"time"
)

const (
	// pageItems keeps a page readable, and its response small when values are large.
	pageItems = 50
	// A search returns what it has found after this many rows or this long, with a token to go on from.
	maxScannedRows = 20_000
	maxScanTime    = 2 * time.Second
)

// filter is a listing's parameter "filter". It matches a text that contains it in any letter case or, if it ends
// with "*", one that starts with exactly the rest.
type filter string

func (f filter) getPrefix() (prefix string, ok bool) {
	if prefix, ok = strings.CutSuffix(string(f), "*"); !ok {
		return "", false
	}
	return prefix, true
}

func (f filter) matches(text string) bool {
	if prefix, ok := f.getPrefix(); ok {
		return strings.HasPrefix(text, prefix)
	}
	return strings.Contains(strings.ToLower(text), strings.ToLower(string(f)))
}

// search is a filtered listing.
type search[Row any] struct {
	// fetchPage returns at most count rows, or as many as the listing allows.
	fetchPage func(count int32, token string) (rows []Row, nextToken string, err error)
	matches   func(filter, Row) bool
	// findExact, if set, returns the row whose key is the filter, which a scan may reach only after many requests.
	findExact func(key string) (row Row, found bool)
	isSame    func(a, b Row) bool
}

// listPage returns the page that the parameters "filter" and "pageToken" select, with its rows under field. The page
// of a search may be longer than pageItems, or empty although it has a token.
func (s search[Row]) listPage(r request, field string, encodeRow func(Row) any) (map[string]any, error) {
	rows, token, scannedCount, err := s.findRows(filter(r.getParam("filter")), r.getParam("pageToken"))
	if err != nil {
		return nil, err
	}
	encoded := []any{}
	for _, row := range rows {
		encoded = append(encoded, encodeRow(row))
	}
	return map[string]any{field: encoded, "nextPageToken": token, "scanned": scannedCount}, nil
}

func (s search[Row]) findRows(f filter, token string) (found []Row, nextToken string, scannedCount int, err error) {
	if f == "" {
		found, nextToken, err = s.fetchPage(pageItems, token)
		return found, nextToken, len(found), err
	}
	nextToken = token
	for start := time.Now(); ; {
		var rows []Row
		if rows, nextToken, err = s.fetchPage(maxScannedRows, nextToken); err != nil {
			return nil, "", 0, err
		}
		scannedCount += len(rows)
		found = append(found, slices.DeleteFunc(rows, func(row Row) bool { return !s.matches(f, row) })...)
		if nextToken == "" || len(found) >= pageItems || scannedCount >= maxScannedRows || time.Since(start) >= maxScanTime {
			break
		}
	}
	if token == "" && s.findExact != nil {
		if exact, ok := s.findExact(string(f)); ok {
			found = append([]Row{exact}, slices.DeleteFunc(found, func(row Row) bool { return s.isSame(row, exact) })...)
		}
	}
	return found, nextToken, scannedCount, nil
}
