package opencloud

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// The tests over a cluster cover the rejections; these failures are hard to cause there.
func TestServerErrorsMapToHTTP(t *testing.T) {
	for _, c := range []struct {
		err    *pb.Error
		status int
		body   string
	}{
		{
			&pb.Error{Status: pb.Status_InternalError, Message: "m"}, 500,
			`{"code":"INTERNAL","error":"INTERNAL","message":"m","details":[{"reason":"InternalError"}]}`,
		},
		{
			&pb.Error{Status: pb.Status_InternalError, Cause: pb.Cause_UNAVAILABLE, Message: "m", OutcomeUnknown: true}, 503,
			`{"code":"UNAVAILABLE","error":"UNAVAILABLE","message":"m",
			  "details":[{"reason":"InternalError","cause":"UNAVAILABLE","outcomeUnknown":true}]}`,
		},
		{
			errCancelled, 499,
			`{"code":"CANCELLED","error":"CANCELLED","message":"the caller closed its connection",
			  "details":[{"reason":"InternalError","cause":"UNAVAILABLE"}]}`,
		},
	} {
		w := httptest.NewRecorder()
		writeError(w, c.err)
		require.Equal(t, c.status, w.Code)
		require.JSONEq(t, c.body, w.Body.String())
	}
}

func TestRetryAfterRoundsUpToWholeSeconds(t *testing.T) {
	for retryAfterMs, expected := range map[int64]string{0: "1", 1: "1", 1000: "1", 1001: "2", 60_000: "60"} {
		header := http.Header{}
		quota{limit: 1120, remaining: 7, resetIn: 30 * time.Second}.setHeaders(header,
			&pb.Error{Status: pb.Status_PartitionRequestsOverLimit, RetryAfterMs: retryAfterMs})
		require.Equal(t, http.Header{
			"X-Ratelimit-Limit": {"1120, 1120;w=60"}, "X-Ratelimit-Remaining": {"0"},
			"X-Ratelimit-Reset": {expected}, "Retry-After": {expected},
		}, header)
	}
}

func TestStartupHandlerReturnsJSON503(t *testing.T) {
	w := httptest.NewRecorder()
	NewStartupHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, testStore+"/hash-maps/m/items", nil))
	require.Equal(t, http.StatusServiceUnavailable, w.Code)
	require.Contains(t, w.Body.String(), `"code":"UNAVAILABLE"`)
}
