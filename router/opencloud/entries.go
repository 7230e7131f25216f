package opencloud

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// entryName is an item of a listing of keys.
type entryName struct {
	Path string `json:"path"`
	ID   string `json:"id"`
}

// revision is an item of a listing of revisions.
type revision struct {
	entryName
	State              string `json:"state"`
	CreateTime         string `json:"createTime"`
	RevisionCreateTime string `json:"revisionCreateTime"`
	RevisionID         string `json:"revisionId"`
	Etag               string `json:"etag"`
}

type dataEntry struct {
	revision
	Users      []string        `json:"users"`
	Attributes json.RawMessage `json:"attributes"`
	value      string
}

// writeResponse adds the value to the encoded entry as it is. The encoder would check it again, and copy it twice more.
func (e dataEntry) writeResponse(w http.ResponseWriter) {
	const field, end = `,"value":`, "}\n"
	var text bytes.Buffer
	if encodeResponse(w, &text, e) {
		text.Truncate(text.Len() - len(end))
		writeParts(w, http.StatusOK, text.String(), field, e.value, end)
	}
}

type entryPage[T any] struct {
	DataStoreEntries []T    `json:"dataStoreEntries"`
	NextPageToken    string `json:"nextPageToken,omitempty"`
}

// getEntry reads what follows the key's last @ as a revision, if it can be one.
func getEntry(r *dataRequest) any {
	at := strings.LastIndexByte(r.id, '@')
	if at < 0 {
		return r.buildEntry(r.id, r.fetchEntry(&pb.GetEntryRequest{Key: r.id}, newEntryNotFoundError))
	}
	key, suffix := r.id[:at], r.id[at+1:]
	if suffix == "latest" {
		return r.buildEntry(key, r.fetchEntry(&pb.GetEntryRequest{Key: key}, newEntryNotFoundError))
	}
	if versionID.MatchString(suffix) {
		return r.buildEntry(r.id, r.fetchEntry(&pb.GetEntryRequest{Key: key, Version: suffix}, newRevisionNotFoundError))
	}
	if text, timed := strings.CutPrefix(suffix, "latest:"); timed {
		if when, ok := parseTime(text); ok {
			return r.buildEntry(key, r.fetchEntry(&pb.GetEntryRequest{Key: key, AtMs: new(when.UnixMilli())}, newRevisionNotFoundError))
		}
	}
	entry := r.fetchEntry(&pb.GetEntryRequest{Key: r.id}, newInvalidVersionError)
	if limit := int(r.err.GetLimit()); r.err.GetStatus() == pb.Status_KeyNameLimit && len(key) <= limit && len(r.id) > limit {
		r.err = newInvalidVersionError() // Only the suffix makes it too long for a key.
	}
	return r.buildEntry(r.id, entry)
}

func createEntry(r *dataRequest) any {
	r.parseNewKey()
	return r.replaceEntry(&pb.SetEntryRequest{MustNotExist: true})
}

func updateEntry(r *dataRequest) any {
	return r.replaceEntry(&pb.SetEntryRequest{MustExist: !r.parseBoolParam("allowMissing"), IfVersion: r.getFieldOrParam("etag")})
}

// replaceEntry fills in the entry from the body, and writes it.
func (r *dataRequest) replaceEntry(set *pb.SetEntryRequest) dataEntry {
	set.Value, set.UserIds, set.Metadata = string(r.getField("value")), r.parseUsers(), r.parseAttributes()
	out := r.buildEntry(r.id, r.storeEntry(set))
	if r.err == nil { // The call has finished, and has left the stored value in its request.
		out.value = set.Value
	}
	return out
}

func incrementEntry(r *dataRequest) any {
	return r.buildEntry(r.id, r.applyIncrement(&pb.IncrementEntryRequest{Delta: r.parseAmount(), UserIds: r.parseUsers(), Metadata: r.parseAttributes()}))
}

func deleteEntry(r *dataRequest) any {
	r.removeEntry(r.getFieldOrParam("etag"))
	return struct{}{}
}

func removeRevision(r *dataRequest) any {
	version := r.decodeString("revisionId", r.getField("revisionId"))
	if !versionID.MatchString(version) {
		r.rejectInvalidf("revisionId is required, and must be the id of a revision, not %s", quoteExcerpt(version))
	}
	reply := r.executeCall(&pb.DataCall{Request: &pb.DataCall_RemoveVersion{RemoveVersion: &pb.RemoveVersionRequest{
		Universe: r.universe, Store: r.name, Scope: r.storeScope, Key: r.id, Version: version,
	}}})
	if reply.GetEntry().GetEntry() == nil {
		r.recordError(newRevisionNotFoundError())
	}
	return struct{}{}
}

func listEntries(r *dataRequest) any {
	list := &pb.ListEntriesRequest{
		AllScopes: r.storeScope == "" || r.storeScope == "-", Prefix: r.parsePrefixFilter(), ExcludeDeleted: !r.parseBoolParam("showDeleted"),
		Count: r.parsePageSize("maxPageSize", defaultDataPage, pb.MaxKeyPage), PageToken: r.getPageToken(),
	}
	if r.storeScope == "" && list.Prefix != "" && !strings.Contains(list.Prefix, "/") {
		list.Prefix = pb.GlobalScope + "/" + list.Prefix // Older clients filter this route on bare keys.
	}
	page := r.listKeys(list)
	return entryPage[entryName]{mapSlice(page.GetEntries(), func(entry *pb.Entry) entryName {
		name := entryName{r.formatEntryPath(entry.Scope, entry.Key), entry.Key}
		if list.AllScopes {
			name.ID = entry.Scope + "/" + entry.Key
		}
		return name
	}), page.GetNextPageToken()}
}

func listRevisions(r *dataRequest) any {
	list := &pb.ListVersionsRequest{Descending: true, Count: r.parsePageSize("maxPageSize", defaultDataPage, maxDataPage), PageToken: r.getPageToken()}
	list.MinMs, list.MaxMs = r.parseTimeRange()
	page := r.listVersions(list)
	return entryPage[revision]{mapSlice(page.GetEntries(), func(entry *pb.Entry) revision {
		return r.buildRevision(r.id+"@"+entry.Version, entry)
	}), page.GetNextPageToken()}
}

func (r *dataRequest) buildRevision(id string, entry *pb.Entry) revision {
	return revision{
		entryName: entryName{r.formatEntryPath(r.storeScope, id), id}, State: formatState(entry.GetDeleted()),
		CreateTime: formatExactTime(entry.GetCreatedAtMs()), RevisionCreateTime: formatExactTime(entry.GetUpdatedAtMs()),
		RevisionID: entry.GetVersion(), Etag: entry.GetVersion(),
	}
}

func (r *dataRequest) buildEntry(id string, entry *pb.Entry) dataEntry {
	return dataEntry{
		revision: r.buildRevision(id, entry), value: entry.GetValue(),
		Users: mapSlice(entry.GetUserIds(), formatUser), Attributes: json.RawMessage(cmp.Or(entry.GetMetadata(), "{}")),
	}
}
