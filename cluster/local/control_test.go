package local

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestActionIsNotSentToAnotherServerOnThePortOfAKilledSupervisor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server received a request") }))
	defer server.Close()
	dir := t.TempDir()
	require.NoError(t, writeJSON(filepath.Join(dir, controlEndpointFile), controlEndpoint{Address: server.Listener.Addr().String()}))
	_, err := SendAction(t.Context(), dir, "kill", "n1")
	require.Equal(t, notRunningError(dir), err)
}
