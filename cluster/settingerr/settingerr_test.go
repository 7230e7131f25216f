package settingerr

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWrapKeepsMessageCauseAndSettings(t *testing.T) {
	require.NoError(t, Wrap(nil, "port"))
	cause := errors.New("address in use")
	err := Wrap(cause, "port", "bind")
	require.EqualError(t, err, "address in use")
	require.ErrorIs(t, err, cause)
	tagged, ok := errors.AsType[*Error](err)
	require.True(t, ok)
	require.Equal(t, []string{"port", "bind"}, tagged.Settings)
}
