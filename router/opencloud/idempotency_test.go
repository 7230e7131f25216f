package opencloud

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/routertest"
)

func TestRetryPoliciesAfterInterruptedAttempt(t *testing.T) {
	for name, testCase := range map[string]struct {
		policy           retryPolicy
		expectedStatuses []int
		expectedRunCount int
	}{
		"rejectKey":      {rejectKey, []int{400, 400, 400}, 0},
		"recordOrRepeat": {recordOrRepeat, []int{503, 200, 200}, 2},
		"recordOrFail":   {recordOrFail, []int{503, 409, 409}, 1},
	} {
		runCount := 0
		route := newControlRoute(http.MethodPost, universePath, pb.PermitPublish, func(r *request) any {
			if r.err != nil {
				return nil
			}
			if runCount++; runCount == 1 {
				r.err = pb.Unavailablef("the leader has failed")
				r.err.OutcomeUnknown = true
			}
			return runCount
		}, Inputs{})
		h := Handler(routertest.New(t, nil).API, 2).(*handler)
		h.routes = newRouteTable([]Route{route.withRetryPolicy(testCase.policy)})

		for attempt, expectedStatus := range testCase.expectedStatuses {
			request, response := httptest.NewRequest(http.MethodPost, "/cloud/v2/universes/1", nil), httptest.NewRecorder()
			request.Header.Set(keyHeader, routertest.Secret)
			request.Header.Set(idempotencyKeyHeader, "key")
			h.ServeHTTP(response, request)
			assert.Equal(t, expectedStatus, response.Code, "%s, attempt %d: %s", name, attempt, response.Body)
		}
		assert.Equal(t, testCase.expectedRunCount, runCount, name)
	}
}

func TestMessagingReportsOnlyTheLimitThatRejects(t *testing.T) {
	for _, route := range listMessagingRoutes() {
		getHeaders := func(err *pb.Error) http.Header {
			header, r := http.Header{}, request{err: err}
			r.getQuota(nil, &route).setHeaders(header, err)
			return header
		}
		assert.Empty(t, getHeaders(nil))
		assert.Equal(t, http.Header{"X-Ratelimit-Limit": {"80, 80;w=60"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"3"}, "Retry-After": {"3"}},
			getHeaders(&pb.Error{Status: pb.Status_TotalRequestsOverLimit, Limit: 80, RetryAfterMs: 2500}))
	}
}
