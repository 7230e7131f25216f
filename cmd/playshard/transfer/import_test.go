package transfer

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestLineSplitterFindsLinesAcrossReads(t *testing.T) {
	longLine := strings.Repeat("x", 10_000)
	input := "a\r\n\n" + longLine + "\nb\nlast"
	for _, reader := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
		scanner := bufio.NewScanner(reader)
		scanner.Split(newLineSplitter())
		var lines []string
		for scanner.Scan() {
			lines = append(lines, scanner.Text())
		}
		require.NoError(t, scanner.Err())
		require.Equal(t, []string{"a", "", longLine, "b", "last"}, lines)
	}
}
