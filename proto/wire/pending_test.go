package wire

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRequestIDIsReusedOnlyAfterResponse(t *testing.T) {
	var w pendingCalls[string]
	var ended []string
	add := func(name string) uint64 { return w.addCallback(func(string, error) { ended = append(ended, name) }) }
	a, b := add("a"), add("b")
	w.takeCallback(a)("", nil)
	for _, unknown := range []uint64{0, a, b + 1, 1 << 63} {
		assert.Nil(t, w.takeCallback(unknown), unknown)
	}
	assert.Equal(t, []uint64{a, b + 1}, []uint64{add("c"), add("d")})
	w.takeCallback(b)("", nil)
	assert.Equal(t, 2, w.getCount())
	w.failAll(io.EOF)
	assert.Equal(t, []string{"a", "b", "c", "d"}, ended)
}
