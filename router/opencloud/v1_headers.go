package opencloud

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	checksumHeader   = "Content-Md5"
	userIDsHeader    = "Roblox-Entry-Userids"
	attributesHeader = "Roblox-Entry-Attributes"
)

// rawEntryResponse is a response of v1: the value alone for a body, and the rest of the entry in headers.
type rawEntryResponse struct {
	status int
	entry  *pb.Entry
}

func (b rawEntryResponse) writeResponse(w http.ResponseWriter) {
	ids := mapSlice(b.entry.UserIds, func(id int64) string { return strconv.FormatInt(id, 10) })
	header := w.Header()
	header.Set("Roblox-Entry-Version", b.entry.Version)
	header.Set("Roblox-Entry-Created-Time", formatExactTime(b.entry.CreatedAtMs))
	header.Set("Roblox-Entry-Version-Created-Time", formatExactTime(b.entry.UpdatedAtMs))
	header.Set("Last-Modified", time.UnixMilli(b.entry.UpdatedAtMs).UTC().Format(http.TimeFormat))
	header.Set("Cache-Control", "no-store") // Otherwise Last-Modified lets a cache guess a lifetime.
	header.Set(userIDsHeader, "["+strings.Join(ids, ",")+"]")
	header.Set(attributesHeader, escapeNonASCII(cmp.Or(b.entry.Metadata, "{}")))
	header.Set(checksumHeader, computeChecksum([]byte(b.entry.Value)))
	writeParts(w, b.status, b.entry.Value)
}

// escapeNonASCII escapes all but printable ASCII in compact JSON, where such a character can only be
// inside a string. Clients disagree on what any other byte in a header means.
func escapeNonASCII(compact string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(compact)) {
		if unit >= ' ' && unit <= '~' {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// computeChecksum returns the Content-MD5 of body. It detects corruption in transit, and has no security purpose.
func computeChecksum(body []byte) string {
	sum := md5.Sum(body)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// getVerifiedValue returns the body, which must match its checksum if it has one.
func (r *dataRequest) getVerifiedValue() string {
	if sent := r.header.Get(checksumHeader); sent != "" && sent != computeChecksum(r.bareValue) {
		r.recordV1Error("ChecksumMismatch", pb.Invalidf("content-md5 is %s, but the body's is %q", quoteExcerpt(sent), computeChecksum(r.bareValue)))
	}
	return string(trimBOM(r.bareValue))
}

func (r *dataRequest) parseUserIDsHeader() []int64 {
	text := r.header.Get(userIDsHeader)
	var elements []json.RawMessage
	valid := text == "" || json.Unmarshal([]byte(text), &elements) == nil
	ids := mapSlice(elements, func(element json.RawMessage) int64 {
		id, err := strconv.ParseInt(string(element), 10, 64)
		valid = valid && err == nil
		return id
	})
	if !valid {
		r.recordV1Error("InvalidUserIds", pb.Errorf(pb.Status_AttributeFormatError, pb.Cause_NO_CAUSE,
			"roblox-entry-userids must be a JSON array of integers, not %s", quoteExcerpt(text)))
	}
	return ids
}

// parseAttributesHeader decodes a header that is not UTF-8 as Latin-1, in which Node.js and Python send headers.
func (r *dataRequest) parseAttributesHeader() string {
	text := r.header.Get(attributesHeader)
	switch {
	case text == "null":
		return ""
	case utf8.ValidString(text):
		return text
	}
	return string(mapSlice([]byte(text), func(b byte) rune { return rune(b) }))
}
