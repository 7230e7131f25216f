package opencloud

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// validFilters maps each filter to its canonical spelling.
var validFilters = map[string]string{
	"":                                  "",
	"  ":                                "",
	`sortKey>7&&id>"ant"`:               `id > "ant" && sortKey > 7`,
	` id < 'z'  &&  id > "a" `:          `id > "a" && id < "z"`,
	`sortKey > -1.5e2 && sortKey < "7"`: `sortKey > -150 && sortKey < "7"`,
	`id > 1.50`:                         `id > "1.50"`,
	`id > ""`:                           `id > ""`,
	`id > "a && id < 'b'"`:              `id > "a && id < 'b'"`,
	`id > 'it\'s "so"'`:                 `id > "it's \"so\""`,
	`id > "\ud83d\ude00\/\\"`:           `id > "😀/\\"`,
	`id > '\U0001F600\x41\n\u00e9'`:     `id > "😀A\né"`,
}

var invalidFilters = []string{
	`id`, `id >`, `id >= "a"`, `id == "a"`, `id != "a"`, `(id > "a")`, `value > 1`, `ID > "a"`, `"a" < id`,
	`id > a`, `id > "a`, `id > "a'`, `id > "a\"`, `id > "\q"`, `id > "\ud800"`, "id > '\xff'",
	`id > "a" &&`, `&& id > "a"`, `id > "a" || id < "b"`, `id > "a" & id < "b"`, `id > "a" id < "b"`,
	`id > "a" && id > "b"`, `sortKey < 1 && sortKey < "a"`,
	`sortKey > 1e999`, `sortKey > 01`, `sortKey > .5`, `sortKey > -`, `sortKey > 1-1`, `sortKey > NaN`,
}

func formatFilter(lower, upper *pb.Bound) string {
	var terms []string
	for i, bound := range []*pb.Bound{lower, upper} {
		op := "><"[i]
		if bound != nil && bound.Key != nil {
			terms = append(terms, fmt.Sprintf("id %c %q", op, *bound.Key))
		}
		switch key := bound.GetSortKey().GetKey().(type) {
		case *pb.SortKey_Number:
			terms = append(terms, fmt.Sprintf("sortKey %c %v", op, key.Number))
		case *pb.SortKey_Text:
			terms = append(terms, fmt.Sprintf("sortKey %c %q", op, key.Text))
		}
	}
	return strings.Join(terms, " && ")
}

func TestParseFilter(t *testing.T) {
	for filter, expected := range validFilters {
		lower, upper, err := parseFilter(filter)
		require.NoError(t, err, filter)
		require.Equal(t, expected, formatFilter(lower, upper))
	}
	for _, filter := range invalidFilters {
		_, _, err := parseFilter(filter)
		require.Error(t, err, filter)
	}
}

// A filter means the same as its canonical spelling, and an error stays short.
func FuzzParseFilter(f *testing.F) {
	for filter := range validFilters {
		f.Add(filter)
	}
	for _, filter := range invalidFilters {
		f.Add(filter)
	}
	f.Fuzz(func(t *testing.T, filter string) {
		lower, upper, err := parseFilter(filter)
		if err != nil {
			require.Less(t, len(err.Error()), 1000)
			return
		}
		canonical := formatFilter(lower, upper)
		lower, upper, err = parseFilter(canonical)
		require.NoError(t, err, canonical)
		require.Equal(t, canonical, formatFilter(lower, upper))
	})
}
