package bytesize

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseAcceptsUnitsAndRejectsAmbiguousSizes(t *testing.T) {
	for text, expected := range map[string]int64{
		"2048": 2048, "010": 10, "-1": -1, "7B": 7, "2GB": 2e9, "2G": 2e9, "2 gb": 2e9, "2GiB": 2 << 30, "2Gi": 2 << 30,
		"512m": 512e6, "8.2MB": 8_200_000, "1.5KiB": 1536, "010KB": 10_000, "9007199254740993": 1<<53 + 1,
	} {
		actual, err := Parse[int64](text)
		assert.NoError(t, err, text)
		assert.Equal(t, expected, actual, text)
	}
	for _, text := range []string{"", "GB", "1,5GB", "2,048", "2.048", "1.5B", "-2GB", "2GBs", "2e9", "0x10", "9999999PB", "9223372036854775808"} {
		_, err := Parse[int64](text)
		assert.ErrorIs(t, err, ErrSyntax, text)
	}
}
