package bot

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/examples/arena/game"
)

func TestRestingBotTakesNoTurnAfterJoining(t *testing.T) {
	cancelled := make(chan struct{}, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("/api/join", func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(game.View{}))
		assert.NoError(t, http.NewResponseController(w).Flush())
		<-cancelled
	})
	mux.HandleFunc("/api/act", func(_ http.ResponseWriter, r *http.Request) {
		var action game.Action
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&action))
		if assert.Equal(t, "cancel", action.Do) {
			cancelled <- struct{}{}
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	rest := make(chan struct{})
	close(rest)
	for i := 0; i < 20 && !t.Failed(); i++ { // In each session, the first turn and Rest are ready at once.
		conn, err := Join(t.Context(), server.URL, "ana")
		require.NoError(t, err)
		Bot{Turn: DefaultTurn, Rest: rest}.playSession(t.Context(), conn)
		conn.Close()
	}
}
