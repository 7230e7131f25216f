package driver

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestEncodeBodyKeepsValueBytes(t *testing.T) {
	for _, value := range []string{`"<a>&"`, "\"\u2028\"", `"\ud83d"`, `""`, `[]`, `{}`, `1.50`} {
		body, err := encodeBody(itemBody{Value: json.RawMessage(value)})
		require.NoError(t, err)
		assert.Equal(t, `{"value":`+value+`}`, string(body))
	}
}

func TestReplyOfBatchHasItsFailedKeys(t *testing.T) {
	var response restResponse
	require.NoError(t, json.Unmarshal([]byte(`{"results": [{"id": "a"},
		{"id": "b", "error": {"details": [{"reason": "PartitionRequestsOverLimit", "cause": "KEY_READ_UNITS", "key": "b"}]}}]}`), &response))
	results := response.buildReply(method.HashMapMultiGet.Wrap(&pb.BatchGetRequest{})).GetMulti().Results
	require.Len(t, results, 1)
	require.Equal(t, pb.Cause_KEY_READ_UNITS, results[0].Error.Cause)
}
