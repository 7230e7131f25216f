package playshardv1

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCompactJSONAgreesWithTheStandardLibrary(t *testing.T) {
	space := rapid.SampledFrom([]string{"", "", " ", "\r\n", "\t"})
	scalar := rapid.SampledFrom([]string{
		`1`, `-0`, `1.50`, `1E+400`, `12345678901234567890123`, `null`, `true`, `""`, `"a b"`, `"<&>é😀\u2028"`, "\"\u2028\"",
		`"\ud800"`, `"\u0041\/"`, `01`, `"\x"`, "\"\n\"", `NaN`, `1 2`, ``,
	})
	var value *rapid.Generator[string]
	value = rapid.OneOf(scalar, scalar, rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SliceOfN(rapid.Deferred(func() *rapid.Generator[string] { return value }), 0, 3).Draw(t, "parts")
		gap := space.Draw(t, "gap")
		if rapid.Bool().Draw(t, "array") || len(parts) == 0 {
			return gap + "[" + strings.Join(parts, ","+gap) + "]"
		}
		return `{"k":` + strings.Join(parts, gap+`,"k":`) + "}" + gap
	}))
	rapid.Check(t, func(t *rapid.T) {
		text := value.Draw(t, "text")
		var expected bytes.Buffer
		invalid := json.Compact(&expected, []byte(text))
		actual, err := CompactJSON("value", text)
		require.Equal(t, invalid != nil, err != nil)
		require.Equal(t, expected.String(), actual)
	})
}

var compactSamples = []string{
	`{"id":-120.50e+3,"name":"a long name, é\u00e9\n\"\\ and more","tags":[true,false,null,{},[],0,1E-2]}`, `"0123456789abcdef"`, `-0.1`,
}

func checkCompactRecognition(t *testing.T, text string) {
	var compact bytes.Buffer
	expected := json.Compact(&compact, []byte(text)) == nil && compact.Len() == len(text) && !nestsDeeperThan(text, MaxValueDepth)
	if isCompactJSON(text) != expected {
		t.Fatalf("isCompactJSON(%q) is %v, expected %v", text, !expected, expected)
	}
}

func TestIsCompactJSONAgreesWithTheStandardLibraryAfterAnyByteEdit(t *testing.T) {
	for _, sample := range compactSamples {
		for index := range len(sample) {
			checkCompactRecognition(t, sample[:index])
			checkCompactRecognition(t, sample[:index]+sample[index+1:])
			for value := range 256 {
				edited := sample[:index] + string([]byte{byte(value)})
				checkCompactRecognition(t, edited+sample[index:])
				checkCompactRecognition(t, edited+sample[index+1:])
			}
		}
	}
	for _, depth := range []int{MaxValueDepth, MaxValueDepth + 1} {
		checkCompactRecognition(t, strings.Repeat("[", depth)+strings.Repeat("]", depth))
	}
}

func FuzzIsCompactJSON(f *testing.F) {
	for _, sample := range compactSamples {
		f.Add(sample)
	}
	f.Fuzz(checkCompactRecognition)
}
