package playshardv1

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzMinimizeEscapes(f *testing.F) {
	for text, expected := range map[string]string{
		`{"\u003c\/b\u003E":[1.0,"\u00e9\ud83d\ude00\ufffd"]}`: `{"</b>":[1.0,"é😀` + "\uFFFD" + `"]}`,
		`"\u0022\u005c\u000a\u0000\u001f\u0020"`:               `"\"\\\n\u0000\u001f "`,
		`"\\u003c\\\u003c\\/\"\t"`:                             `"\\u003c\\<\\/\"\t"`,
		`"\ud800\u0041\udc00\ud83d\ud83d\ude00\ud800"`:         `"\ud800A\udc00\ud83d😀\ud800"`,
	} {
		require.Equal(f, expected, minimizeEscapes(text))
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var before, after any
		if !utf8.ValidString(text) || json.Unmarshal([]byte(text), &before) != nil {
			return
		}
		plain := minimizeEscapes(text)
		require.NoError(t, json.Unmarshal([]byte(plain), &after))
		require.Equal(t, before, after)
		require.LessOrEqual(t, len(plain), len(text))
	})
}
