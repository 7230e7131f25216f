package playshardv1

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// MaxDataValueBytes is the largest value that any universe's data stores can allow.
const MaxDataValueBytes = 4 << 20

// The default and the greatest length of each kind of page.
const (
	DefaultStorePage   = 32
	MaxStorePage       = 100
	DefaultKeyPage     = 50
	MaxKeyPage         = 256
	DefaultVersionPage = 1024
	MaxVersionPage     = 1024
	DefaultOrderedPage = 50
	MaxOrderedPage     = 100
)

const (
	// maxAheadMs is how far in the future a version may be requested.
	maxAheadMs = 10 * 60 * 1000
	// maxVersionBytes is well above the 47 bytes of a real version id.
	maxVersionBytes = 128
)

// DataSizes returns the limits on a data-store call's arguments.
func (l *Limits) DataSizes() *DataSizes {
	return &DataSizes{
		ValueBytes: min(l.GetDataValueBytes(), MaxDataValueBytes), NameBytes: l.GetDataNameBytes(), KeyBytes: l.GetDataKeyBytes(),
		MetadataBytes: l.GetMetadataBytes(), MetadataKeyBytes: l.GetMetadataKeyBytes(), MetadataValueBytes: l.GetMetadataValueBytes(),
		UserIds: l.GetEntryUserIds(), BatchKeys: l.GetBatchGetKeys(),
	}
}

// Clean checks a call's arguments, and normalizes them: scopes and page sizes filled
// in, and JSON compact. nowMs is the cluster's time.
func (c *DataCall) Clean(s *DataSizes, nowMs int64) *Error {
	switch r := c.RequestMessage().(type) {
	case *GetEntryRequest:
		return cmp.Or(s.normalizeEntry(r.Store, &r.Scope, r.Key), checkVersion("version", r.Version), checkReadTime(r, nowMs))
	case *SetEntryRequest:
		return s.normalizeSet(r)
	case *IncrementEntryRequest:
		return cmp.Or(s.normalizeEntry(r.Store, &r.Scope, r.Key), s.normalizeAttributes(r.UserIds, &r.Metadata))
	case *RemoveEntryRequest:
		return cmp.Or(s.normalizeEntry(r.Store, &r.Scope, r.Key), checkVersion("if_version", r.IfVersion))
	case *RemoveVersionRequest:
		return cmp.Or(s.normalizeEntry(r.Store, &r.Scope, r.Key), requireVersion(r.Version))
	case *ListEntriesRequest:
		return cmp.Or(s.normalizeStore(r.Store, &r.Scope), checkPrefix(r.Prefix), normalizeCount(&r.Count, DefaultKeyPage, MaxKeyPage))
	case *ListVersionsRequest:
		return cmp.Or(s.normalizeEntry(r.Store, &r.Scope, r.Key), checkTimeRange(r), normalizeCount(&r.Count, DefaultVersionPage, MaxVersionPage))
	case *ListStoresRequest:
		return cmp.Or(checkPrefix(r.Prefix), normalizeCount(&r.Count, DefaultStorePage, MaxStorePage))
	case *StoreRequest:
		return s.CheckStore(r.Store)
	case *SnapshotRequest:
		return nil
	case *GetOrderedRequest:
		return s.normalizeEntry(r.Store, &r.Scope, r.Key)
	case *SetOrderedRequest:
		return s.normalizeEntry(r.Store, &r.Scope, r.Key)
	case *IncrementOrderedRequest:
		return s.normalizeEntry(r.Store, &r.Scope, r.Key)
	case *RemoveOrderedRequest:
		return s.normalizeEntry(r.Store, &r.Scope, r.Key)
	case *BatchGetOrderedRequest:
		return cmp.Or(s.normalizeStore(r.Store, &r.Scope), s.checkKeys(r.Keys))
	case *ListOrderedRequest:
		return cmp.Or(s.normalizeStore(r.Store, &r.Scope), checkOrderedPage(r))
	default:
		return Invalidf("the call holds no data-store request that this node knows")
	}
}

// CheckStore checks the name of a store.
func (s *DataSizes) CheckStore(name string) *Error {
	return checkName("the store's name", name, s.NameBytes)
}

// CheckKey checks a key, without its scope.
func (s *DataSizes) CheckKey(key string) *Error { return checkName("key", key, s.KeyBytes) }

// CheckScope checks a scope. Listings of all scopes write "scope/key", and are requested with "-".
func (s *DataSizes) CheckScope(scope string) *Error {
	if err := checkName("scope", scope, s.NameBytes); err != nil {
		return err
	}
	if scope == "-" || strings.Contains(scope, "/") {
		return Invalidf(`scope %q is not allowed: a scope must not be "-" or hold a "/"`, scope)
	}
	return nil
}

// CleanValue returns a standard entry's value as compact JSON.
func (s *DataSizes) CleanValue(value string) (string, *Error) {
	if value == "" {
		return "", Errorf(Status_ValueNotAllowed, Cause_NO_CAUSE, "value is required")
	}
	value, err := CompactJSON("value", value)
	if err != nil {
		err.Status = Status_CantStoreValue
		return "", err
	}
	if value = shrinkIfOverLimit(value, s.ValueBytes); int64(len(value)) > s.ValueBytes {
		return "", newLimitError(Status_ValueTooLarge, s.ValueBytes, "value is %d bytes of JSON; the limit is %d", len(value), s.ValueBytes)
	}
	return value, nil
}

// CleanMetadata returns metadata as a compact JSON object, or empty if it has no pair. A value that
// is a string is measured without its quotes and escapes, and any other as JSON.
func (s *DataSizes) CleanMetadata(metadata string) (string, *Error) {
	if metadata == "" {
		return "", nil
	}
	metadata, err := CompactJSON("metadata", metadata)
	switch {
	case err != nil:
		err.Status = Status_AttributeFormatError
		return "", err
	case metadata[0] != '{':
		return "", Errorf(Status_AttributeFormatError, Cause_NO_CAUSE, "metadata must be a JSON object")
	case metadata == "{}":
		return "", nil
	}
	if metadata = shrinkIfOverLimit(metadata, s.MetadataBytes); int64(len(metadata)) > s.MetadataBytes {
		return "", newMetadataSizeError("metadata", len(metadata), s.MetadataBytes)
	}
	return metadata, s.checkPairs(metadata)
}

// shrinkIfOverLimit returns JSON as it is if it fits a limit, and otherwise without needless escapes.
func shrinkIfOverLimit(text string, limit int64) string {
	if int64(len(text)) <= limit {
		return text
	}
	return minimizeEscapes(text)
}

// checkPairs takes a valid JSON object, and so cannot fail to read it.
func (s *DataSizes) checkPairs(metadata string) *Error {
	if int64(len(metadata)) <= min(s.MetadataKeyBytes, s.MetadataValueBytes) {
		return nil
	}
	pairs := json.NewDecoder(strings.NewReader(metadata))
	for _, _ = pairs.Token(); pairs.More(); {
		token, _ := pairs.Token()
		if key, _ := token.(string); int64(len(key)) > s.MetadataKeyBytes {
			return newMetadataSizeError("a metadata key", len(key), s.MetadataKeyBytes)
		}
		var raw json.RawMessage
		_ = pairs.Decode(&raw)
		value := shrinkIfOverLimit(string(raw), s.MetadataValueBytes)
		if strings.HasPrefix(value, `"`) {
			_ = json.Unmarshal(raw, &value)
		}
		if int64(len(value)) > s.MetadataValueBytes {
			return newMetadataSizeError("a metadata value", len(value), s.MetadataValueBytes)
		}
	}
	return nil
}

func newMetadataSizeError(field string, bytes int, limit int64) *Error {
	return newLimitError(Status_AttributeSizeTooLarge, limit, "%s has %d bytes; the limit is %d", field, bytes, limit)
}

// CheckUserIDs checks the user ids of an entry.
func (s *DataSizes) CheckUserIDs(ids []int64) *Error {
	if int64(len(ids)) > s.UserIds {
		return newLimitError(Status_UserIdLimitExceeded, s.UserIds, "there are %d user ids; the limit is %d", len(ids), s.UserIds)
	}
	return nil
}

func (s *DataSizes) normalizeStore(store string, scope *string) *Error {
	if *scope == "" {
		*scope = GlobalScope
	}
	return cmp.Or(s.CheckStore(store), s.CheckScope(*scope))
}

func (s *DataSizes) normalizeEntry(store string, scope *string, key string) *Error {
	return cmp.Or(s.normalizeStore(store, scope), s.CheckKey(key))
}

func (s *DataSizes) normalizeAttributes(userIDs []int64, metadata *string) *Error {
	normalized, err := s.CleanMetadata(*metadata)
	if err == nil {
		*metadata = normalized
	}
	return cmp.Or(s.CheckUserIDs(userIDs), err)
}

func (s *DataSizes) normalizeSet(r *SetEntryRequest) *Error {
	if err := cmp.Or(s.normalizeEntry(r.Store, &r.Scope, r.Key), s.normalizeAttributes(r.UserIds, &r.Metadata), checkVersion("if_version", r.IfVersion)); err != nil {
		return err
	}
	if r.MustNotExist && r.MustExist {
		return Invalidf("must_exist and must_not_exist exclude each other")
	}
	value, err := s.CleanValue(r.Value)
	if err == nil {
		r.Value = value
	}
	return err
}

func (s *DataSizes) checkKeys(keys []string) *Error {
	if len(keys) < 1 || int64(len(keys)) > s.BatchKeys {
		return newLimitError(Status_InvalidRequest, s.BatchKeys, "the number of keys must be 1 to %d, not %d", s.BatchKeys, len(keys))
	}
	for _, key := range keys {
		if err := s.CheckKey(key); err != nil {
			return err
		}
	}
	return nil
}

func checkName(field, name string, limit int64) *Error {
	switch {
	case name == "":
		return Errorf(Status_KeyNameEmpty, Cause_NO_CAUSE, "%s must not be empty", field)
	case int64(len(name)) > limit:
		return newLimitError(Status_KeyNameLimit, limit, "%s has %d bytes; the limit is %d", field, len(name), limit)
	case !utf8.ValidString(name):
		return Invalidf("%s is not valid UTF-8", field)
	}
	return nil
}

// checkPrefix lets a prefix be longer than any name, which then matches nothing.
func checkPrefix(prefix string) *Error {
	const limit = 4096
	if len(prefix) > limit {
		return newLimitError(Status_InvalidRequest, limit, "prefix has %d bytes; the limit is %d", len(prefix), limit)
	}
	if !utf8.ValidString(prefix) {
		return Invalidf("prefix is not valid UTF-8")
	}
	return nil
}

func checkVersion(field, version string) *Error {
	if len(version) > maxVersionBytes {
		return newLimitError(Status_InvalidRequest, maxVersionBytes, "%s has %d bytes; the limit is %d", field, len(version), maxVersionBytes)
	}
	return nil
}

func requireVersion(version string) *Error {
	if version == "" {
		return Invalidf("version is required")
	}
	return checkVersion("version", version)
}

func checkReadTime(r *GetEntryRequest, nowMs int64) *Error {
	switch {
	case r.AtMs == nil:
		return nil
	case r.Version != "":
		return Invalidf("version and at_ms exclude each other")
	case *r.AtMs <= 0 || *r.AtMs > nowMs+maxAheadMs:
		return Errorf(Status_InvalidTimestamp, Cause_NO_CAUSE,
			"the time must be after the Unix epoch and at most 10 minutes ahead, not %d ms", *r.AtMs)
	}
	return nil
}

func checkTimeRange(r *ListVersionsRequest) *Error {
	if r.MinMs < 0 || r.MaxMs < 0 {
		return Errorf(Status_InvalidTimestamp, Cause_NO_CAUSE, "the bounds on a version's time must not be before the Unix epoch")
	}
	return nil
}

func normalizeCount(count *int32, defaultCount, maxCount int32) *Error {
	if *count < 0 {
		return Invalidf("the page size must not be negative, and is %d", *count)
	}
	*count = min(cmp.Or(*count, defaultCount), maxCount)
	return nil
}

// checkOrderedPage uses Roblox's names, which say what the page size should be.
func checkOrderedPage(r *ListOrderedRequest) *Error {
	const message = "the page size must be 1 to %d, not %d"
	switch {
	case r.Count < 1:
		return newLimitError(Status_PageSizeGreater, 1, message, MaxOrderedPage, r.Count)
	case r.Count > MaxOrderedPage:
		return newLimitError(Status_PageSizeLesser, MaxOrderedPage, message, MaxOrderedPage, r.Count)
	case r.MinValue != nil && r.MaxValue != nil && *r.MaxValue < *r.MinValue:
		return Errorf(Status_MinMaxOrderInvalid, Cause_NO_CAUSE, "the maximum value, %d, is below the minimum, %d", *r.MaxValue, *r.MinValue)
	}
	return nil
}

func newLimitError(status Status, limit int64, format string, args ...any) *Error {
	err := Errorf(status, Cause_NO_CAUSE, format, args...)
	err.Limit = limit
	return err
}
