package api

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func buildNestedArrays(depth int) string {
	return strings.Repeat("[", depth) + strings.Repeat("]", depth)
}

func buildRepeatedString(text string, repeats int) string {
	return `"` + strings.Repeat(text, repeats) + `"`
}

func TestNormalizeValueRemovesOnlyWhitespace(t *testing.T) {
	for sent, expected := range map[string]string{
		" { \"b\" : 1.50 ,\r\n\"a\" : [ ] } ":   `{"b":1.50,"a":[]}`,
		`12345678901234567890123`:               `12345678901234567890123`,
		`"<b>&é😀 \u0041"`:                       `"<b>&é😀 \u0041"`,
		`[null]`:                                `[null]`,
		buildRepeatedString("<", 32766) + "   ": buildRepeatedString("<", 32766),
		buildNestedArrays(pb.MaxValueDepth):     buildNestedArrays(pb.MaxValueDepth),
		buildRepeatedString(`\"[`, 1000):        buildRepeatedString(`\"[`, 1000),
	} {
		actual, err := normalizeValue(sent, pb.DefaultLimits())
		require.Nil(t, err)
		require.Equal(t, expected, actual)
	}
}

func TestInvalidValueErrorNamesCause(t *testing.T) {
	for sent, expected := range map[string]string{
		"":                                      "InvalidRequest: value is required",
		" null ":                                "InvalidRequest: value must not be null",
		"{a:1}":                                 "InvalidRequest: value is not JSON",
		"1 2":                                   "InvalidRequest: value is not JSON",
		"\"\xff\"":                              "InvalidRequest: value is not valid UTF-8",
		buildNestedArrays(pb.MaxValueDepth + 1): "InvalidRequest: value nests more than 200 levels deep",
		buildRepeatedString("<", 32767):         "ItemValueSizeTooLarge: value is 32769 bytes of JSON; the limit is 32768",
	} {
		_, err := normalizeValue(sent, pb.DefaultLimits())
		require.NotNil(t, err, expected)
		require.ErrorContains(t, err, expected)
	}
}

func TestKeyLengthCountsCodePoints(t *testing.T) {
	limits := pb.DefaultLimits()
	require.Nil(t, checkKey(strings.Repeat("😀", 128), limits))
	for _, key := range []string{"", " \u00a0", "a\x00", "a\x1f", "\xc3", strings.Repeat("😀", 129)} {
		require.NotNil(t, checkKey(key, limits), "%q", key)
	}
}

func TestNegativeZeroSortKeyBecomesZero(t *testing.T) {
	key, err := normalizeSortKey("sort_key", &pb.SortKey{Key: &pb.SortKey_Number{Number: math.Copysign(0, -1)}}, pb.DefaultLimits())
	require.Nil(t, err)
	require.NotNil(t, key.GetKey())
	require.False(t, math.Signbit(key.GetNumber()))
}

func TestNormalizeSortKeyDropsUnknownFields(t *testing.T) {
	sent := &pb.SortKey{}
	require.NoError(t, sent.UnmarshalVT([]byte("\x12\x01a\x7a\x04junk")))
	key, err := normalizeSortKey("sort_key", sent, pb.DefaultLimits())
	require.Nil(t, err)
	require.Equal(t, 3, key.SizeVT())
}

func FuzzValue(f *testing.F) {
	for _, seed := range []string{`{"a": [1, 2]}`, `"\\"`, buildNestedArrays(201), `[[[`, `"\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sent string) {
		value, err := normalizeValue(sent, pb.DefaultLimits())
		if err != nil {
			return
		}
		require.True(t, json.Valid([]byte(value)))
		again, err := normalizeValue(value, pb.DefaultLimits())
		require.Nil(t, err)
		require.Equal(t, value, again)
	})
}

func FuzzPageToken(f *testing.F) {
	ownQuery, otherQuery := newPageQuery(&peerv1.Op{Name: "ours"}), newPageQuery(&peerv1.Op{Name: "theirs"})
	for _, seed := range []string{"x", "AAAAAAAAAAA", "a/b=", otherQuery.buildToken(&peerv1.Op{Key: "k"})} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token := ownQuery.buildToken(&peerv1.Op{Key: text})
		after, err := ownQuery.parseToken(token)
		require.Nil(t, err)
		require.Equal(t, text, after.Key)

		_, err = otherQuery.parseToken(token)
		require.NotNil(t, err)
		_, err = ownQuery.parseToken(text + "-")
		require.NotNil(t, err)
	})
}
