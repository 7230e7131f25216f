package client

import (
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type rawText []byte

func (r rawText) MarshalText() ([]byte, error) { return r, nil }

type textKey struct{ text string }

func (k textKey) MarshalText() ([]byte, error) { return []byte(k.text), nil }

type embedded struct{ Name string }

func TestEncodeKeepsOrRejectsValues(t *testing.T) {
	for expected, value := range map[string]any{
		`"<b>&é😀"`:                  "<b>&é😀",
		`{"a":"<&>"}`:               map[string]string{"a": "<&>"},
		`{"z": 1.10, "a":"\ufffd"}`: json.RawMessage(`{"z": 1.10, "a":"\ufffd"}`),
		"[\"\u2028\",\"\u2029\"]":   []any{"\u2028", json.RawMessage("\"\u2029\"")},
		`18446744073709551615`:      uint64(math.MaxUint64),
		`["\\ufffd","�"]`:           []string{`\ufffd`, "\ufffd"},
		`["\ufffd",null,"/w=="]`:    []any{json.RawMessage(`"\ufffd"`), (*int)(nil), []byte{0xff}},
		`{"A":"\\ufffd"}`: struct {
			A, hidden string
			Skipped   string `json:"-"`
		}{`\ufffd`, "\xff", "\xff"},
	} {
		text, err := encodeValue(value)
		require.NoError(t, err, expected)
		assert.Equal(t, expected, text)
	}
}

// Each field has another encoding under the defaults of encoding/json/v2.
func TestStructEncodingMatchesEncodingJSON(t *testing.T) {
	type profile struct {
		Items    []string
		Counts   map[string]int
		Level    int  `json:",omitempty"`
		IsBanned bool `json:",string"`
		Cooldown time.Duration
		Color    [2]byte
	}
	const expected = `{"Items":null,"Counts":{"a":1,"b":2,"c":3},"IsBanned":"true","Cooldown":1000,"Color":[1,2]}`
	value := profile{Counts: map[string]int{"c": 3, "a": 1, "b": 2}, IsBanned: true, Cooldown: time.Microsecond, Color: [2]byte{1, 2}}
	text, err := encodeValue(value)
	require.NoError(t, err)
	assert.Equal(t, expected, text)
	decoded, err := decodeValue[profile](strings.ToLower(expected))
	require.NoError(t, err)
	assert.Equal(t, value, decoded)
}

func TestEncodeRejectsLossyValues(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for name, value := range map[string]any{
		"string":   "a\xffb",
		"element":  []string{"\xff"},
		"map key":  map[string]int{"\xff": 1},
		"field":    &struct{ A any }{&embedded{"\xff"}},
		"embedded": struct{ embedded }{embedded{"\xff"}},
		"text":     rawText("\xff"),
		"raw":      json.RawMessage("\"\xff\""),
		"deep raw": []json.RawMessage{[]byte("\"\xff\"")},
		"quoted field": struct {
			A string `json:",string"`
		}{"\xff"},
		"text map key": map[textKey]int{{"\xff"}: 1},
		"NaN":          math.NaN(),
		"channel":      make(chan int),
		"cycle":        cycle,
	} {
		_, err := encodeValue(value)
		assert.ErrorIs(t, err, ErrInvalidRequest, name)
	}
}

func TestStringsRoundTripOrAreRejected(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "s")
		text, err := encodeValue(s)
		if !utf8.ValidString(s) {
			require.ErrorIs(t, err, ErrInvalidRequest)
			return
		}
		require.NoError(t, err)
		require.True(t, json.Valid([]byte(text)), text)
		back, err := decodeValue[string](text)
		require.NoError(t, err)
		require.Equal(t, s, back)
	})
}

func TestBigIntegersKeepTheirDigits(t *testing.T) {
	const digits = "123456789012345678901234567890"
	loose, err := decodeValue[map[string]any](`{"id":` + digits + `}`)
	require.NoError(t, err)
	assert.Equal(t, json.Number(digits), loose["id"])

	exact, err := decodeValue[big.Int](digits)
	require.NoError(t, err)
	text, err := encodeValue(exact)
	require.NoError(t, err)
	assert.Equal(t, digits, text)
}

func TestIntegerCodingMatchesEncodingJSON(t *testing.T) {
	for _, text := range []string{"0", "-0", "-12", "9223372036854775807", "9223372036854775808", "1.0", "1e2", `"1"`} {
		var expected int64
		expectedErr := json.Unmarshal([]byte(text), &expected)
		wide, wideErr := decodeValue[int64](text)
		plain, plainErr := decodeValue[int](text)
		assert.Equal(t, []any{expected, expected, expectedErr == nil, expectedErr == nil}, []any{wide, int64(plain), wideErr == nil, plainErr == nil}, text)
	}
	wide, wideErr := encodeValue(int64(math.MinInt64))
	plain, plainErr := encodeValue(-7)
	assert.Equal(t, []any{"-9223372036854775808", "-7", nil, nil}, []any{wide, plain, wideErr, plainErr})
}

func TestNonzeroDurationNeverRoundsToZeroMs(t *testing.T) {
	for d, expected := range map[time.Duration]int64{0: 0, 1: 1, -1: -1, time.Second: 1000, math.MaxInt64: 9223372036855} {
		assert.Equal(t, expected, roundToMs(d), d)
	}
}
