package opencloud

// This file has the endpoints of the v1 API for standard stores. That for ordered stores differs so
// little from v2 that the two share theirs.

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The default page sizes of v1.
const (
	defaultStorePageV1 = 1
	defaultPageV1      = 16
)

// cursorV1 is "" on the last page, and never omitted, because clients such as noblox.js expect a string.
type cursorV1 struct {
	NextPageCursor string `json:"nextPageCursor"`
}

type storeV1 struct {
	Name        string `json:"name"`
	CreatedTime string `json:"createdTime"`
}

type keyV1 struct {
	Scope string `json:"scope"`
	Key   string `json:"key"`
}

type versionV1 struct {
	Version           string `json:"version"`
	Deleted           bool   `json:"deleted"`
	ContentLength     int64  `json:"contentLength"`
	CreatedTime       string `json:"createdTime"`
	ObjectCreatedTime string `json:"objectCreatedTime"`
}

func listStoresV1(r *dataRequest) any {
	page := r.listStores(&pb.ListStoresRequest{
		Prefix: r.query.Get("prefix"), Count: r.parsePageSize("limit", defaultStorePageV1, pb.MaxStorePage), PageToken: r.query.Get("cursor"),
	})
	return struct {
		Datastores []storeV1 `json:"datastores"`
		cursorV1
	}{
		mapSlice(page.GetStores(), func(s *pb.Store) storeV1 { return storeV1{s.Name, formatExactTime(s.CreatedAtMs)} }),
		cursorV1{page.GetNextPageToken()},
	}
}

func listKeysV1(r *dataRequest) any {
	page := r.listKeys(&pb.ListEntriesRequest{
		AllScopes: r.parseBoolParam("allScopes"), Prefix: r.query.Get("prefix"),
		Count: r.parsePageSize("limit", defaultPageV1, pb.MaxKeyPage), PageToken: r.query.Get("cursor"),
	})
	return struct {
		Keys []keyV1 `json:"keys"`
		cursorV1
	}{mapSlice(page.GetEntries(), func(e *pb.Entry) keyV1 { return keyV1{e.Scope, e.Key} }), cursorV1{page.GetNextPageToken()}}
}

func listVersionsV1(r *dataRequest) any {
	order := r.query.Get("sortOrder")
	list := &pb.ListVersionsRequest{
		Descending: strings.EqualFold(order, "Descending"),
		Count:      r.parsePageSize("limit", defaultPageV1, pb.MaxVersionPage), PageToken: r.query.Get("cursor"),
	}
	if order != "" && !list.Descending && !strings.EqualFold(order, "Ascending") {
		r.recordV1Error("InvalidSortOrder", pb.Invalidf("sortOrder must be Ascending or Descending, not %s", quoteExcerpt(order)))
	}
	list.MinMs, list.MaxMs = convertBoundsToMs(r.parseTimeParam("startTime", "InvalidStartTime"), r.parseTimeParam("endTime", "InvalidEndTime"))
	page := r.listVersions(list)
	return struct {
		Versions []versionV1 `json:"versions"`
		cursorV1
	}{mapSlice(page.GetEntries(), buildVersionV1), cursorV1{page.GetNextPageToken()}}
}

func (r *dataRequest) parseTimeParam(name, v1Code string) *time.Time {
	text := r.query.Get(name)
	if text == "" {
		return nil
	}
	when, ok := parseTime(text)
	if !ok {
		r.recordV1Error(v1Code, pb.Invalidf("%s must be an RFC 3339 time, not %s", name, quoteExcerpt(text)))
	}
	return &when
}

func getEntryV1(r *dataRequest) any {
	return rawEntryResponse{http.StatusOK, r.fetchEntry(&pb.GetEntryRequest{Key: r.id}, newEntryNotFoundError)}
}

func getVersionV1(r *dataRequest) any {
	version := r.checkVersion(r.query.Get("versionId"))
	entry := r.fetchEntry(&pb.GetEntryRequest{Key: r.id, Version: version}, newRevisionNotFoundError)
	if r.err.GetStatus() == pb.Status_KeyNotFound {
		r.v1Code = "VersionNotFound"
	}
	return rawEntryResponse{http.StatusOK, entry}
}

func (r *dataRequest) checkVersion(version string) string {
	if !versionID.MatchString(version) {
		r.recordV1Error("InvalidVersionId", newInvalidVersionError())
	}
	return version
}

func setEntryV1(r *dataRequest) any {
	set := &pb.SetEntryRequest{
		Value: r.getVerifiedValue(), UserIds: r.parseUserIDsHeader(), Metadata: r.parseAttributesHeader(), MustNotExist: r.parseBoolParam("exclusiveCreate"),
	}
	if version := r.query.Get("matchVersion"); version != "" {
		if set.MustNotExist {
			r.recordV1Error("ExclusiveCreateAndMatchVersionCannotBeSet", pb.Invalidf("give exclusiveCreate or matchVersion, not both"))
		}
		set.IfVersion = r.checkVersion(version)
	}
	entry := r.storeEntry(set)
	if r.err.GetStatus() == pb.Status_DataUpdateConflict {
		return r.fetchConflictingEntry()
	}
	return buildVersionV1(entry)
}

// fetchConflictingEntry returns the key's current entry as the response to a failed condition. The request keeps
// its error if there is no entry, or if the caller may not read it.
func (r *dataRequest) fetchConflictingEntry() rawEntryResponse {
	conflict := r.err
	r.err = nil
	entry := r.fetchEntry(&pb.GetEntryRequest{Key: r.id}, newEntryNotFoundError)
	if r.err != nil {
		r.err = conflict
	}
	return rawEntryResponse{http.StatusPreconditionFailed, entry}
}

func incrementEntryV1(r *dataRequest) any {
	delta := r.parseDelta("incrementBy", cmp.Or(r.query.Get("incrementBy"), "1"))
	entry := r.applyIncrement(&pb.IncrementEntryRequest{Delta: delta, UserIds: r.parseUserIDsHeader(), Metadata: r.parseAttributesHeader()})
	if r.err.GetCause() == pb.Cause_OVERFLOW && delta < 0 {
		r.v1Code = "IncrementValueTooSmall"
	}
	return rawEntryResponse{http.StatusOK, entry}
}

func deleteEntryV1(r *dataRequest) any {
	r.removeEntry("")
	return emptyResponse(http.StatusNoContent)
}

func buildVersionV1(entry *pb.Entry) versionV1 {
	return versionV1{
		Version: entry.GetVersion(), Deleted: entry.GetDeleted(), ContentLength: entry.GetValueBytes(),
		CreatedTime: formatExactTime(entry.GetUpdatedAtMs()), ObjectCreatedTime: formatExactTime(entry.GetCreatedAtMs()),
	}
}
