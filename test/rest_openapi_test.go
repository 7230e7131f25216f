package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/router/opencloud"
)

// openAPIOperation is an operation of the OpenAPI file.
type openAPIOperation struct {
	route *routers.Route
	path  *regexp.Regexp
}

var loadOpenAPIOperations = sync.OnceValues(func() ([]openAPIOperation, error) {
	doc, err := openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml")
	if err != nil {
		return nil, err
	}
	var operations []openAPIOperation
	for path, item := range doc.Paths.Map() {
		keyed := strings.Replace(path, "{key}", "(?P<key>.*)", 1)
		pattern := regexp.MustCompile("^" + regexp.MustCompile(`\{(\w+)\}`).ReplaceAllString(keyed, `(?P<$1>[^/]*)`) + "$")
		for method, op := range item.Operations() {
			route := &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: op}
			operations = append(operations, openAPIOperation{route, pattern})
		}
	}
	// A path with a verb comes ahead of the one that would take the verb for part of a key.
	slices.SortFunc(operations, func(a, b openAPIOperation) int { return len(b.route.Path) - len(a.route.Path) })
	return operations, doc.Validate(context.Background())
})

// findOpenAPIOperation finds a request's operation. It returns nil if the file has none.
func findOpenAPIOperation(request *http.Request) (*openapi3filter.RequestValidationInput, error) {
	operations, err := loadOpenAPIOperations()
	if err != nil {
		return nil, err
	}
	for _, op := range operations {
		parts := op.path.FindStringSubmatch(request.URL.EscapedPath())
		if parts == nil || op.route.Method != request.Method {
			continue
		}
		params := map[string]string{}
		for i, name := range op.path.SubexpNames() {
			params[name] = parts[i]
		}
		options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}
		return &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: op.route, Options: options}, nil
	}
	return nil, nil
}

// validateResponse reports how a response differs from the OpenAPI file.
func validateResponse(response restResponse) error {
	input, err := findOpenAPIOperation(response.request)
	switch {
	case err != nil:
		return err
	case input == nil && response.status == http.StatusNotFound:
		return nil
	case input == nil:
		return fmt.Errorf("status %d from a route that the OpenAPI file lacks", response.status)
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: response.status, Header: response.header,
		Body: io.NopCloser(strings.NewReader(response.text)),
	})
}

func TestOpenAPIListsExactlyTheRoutes(t *testing.T) {
	operations, err := loadOpenAPIOperations()
	require.NoError(t, err)
	var described, served []string
	for _, op := range operations {
		described = append(described, fmt.Sprint(op.route.Method, " ", op.route.Path, " ", op.route.Operation.Extensions["x-permission"]))
	}
	for _, route := range append(opencloud.Routes(), opencloud.DevRoutes()...) {
		served = append(served, fmt.Sprint(route.Method, " ", route.Pattern, " ", route.Permission))
	}
	require.ElementsMatch(t, served, described)
}

// Each operation takes a request that the file allows, and returns a 200 response that matches the file.
func TestOpenAPIDescribesASuccessOfEveryOperation(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true, DevControl: true})
	api := newRESTAPI(t, c, 0)
	var called []string
	recordResponse := func(response restResponse, body string) {
		line := response.request.Method + " " + response.request.URL.String()
		request := response.request.Clone(t.Context())
		request.Body = io.NopCloser(strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		input, err := findOpenAPIOperation(request)
		require.NoError(t, err)
		require.NoError(t, openapi3filter.ValidateRequest(t.Context(), input), line)
		for name := range request.URL.Query() {
			require.True(t, name == "scope" || input.Route.Operation.Parameters.GetByInAndName("query", name) != nil, "%s: %s", line, name)
		}
		called = append(called, input.Route.Operation.OperationID)
	}
	mustCall := func(line, body string) restJSON {
		response := api.mustCall(line, body)
		recordResponse(response, body)
		return response.decodeJSON()
	}
	callDataRoutes(restDataAPI{api, c}, recordResponse)

	mustCall("POST /hash-maps/m/items?id=k", `{"value": [1], "ttl": "60s"}`)
	mustCall("GET /hash-maps/m/items?maxPageSize=5", "")
	mustCall("POST /hash-maps/m/items:batchGet", `{"keys": ["k"]}`)
	mustCall("PATCH /hash-maps/m/items/k?allowMissing=true", `{"value": 2}`)
	mustCall("DELETE /hash-maps/m/items/k?etag="+mustCall("GET /hash-maps/m/items/k", "").Etag, "")

	mustCall("POST /sorted-maps/m/items?id=k", `{"value": {}, "numericSortKey": 1.5}`)
	mustCall("GET /sorted-maps/m/items?orderBy=id+desc&filter=sortKey%3E1", "")
	mustCall("PATCH /sorted-maps/m/items/k", `{"stringSortKey": "s", "numericSortKey": null}`)
	mustCall("DELETE /sorted-maps/m/items/k?etag="+mustCall("GET /sorted-maps/m/items/k", "").Etag, "")

	mustCall("POST /queues/q/items", `{"data": "a", "priority": 2, "ttl": "0.5s"}`)
	mustCall("POST /queues/q/items:add", `{"data": false}`)
	read := mustCall("GET /queues/q/items:read?count=2&allOrNothing=false&invisibilityWindow=9s&waitTimeout=1s", "")
	callExtensionRoutes(mustCall, read)
	mustCall("POST /queues/q/items:discard", `{"readId": "`+read.ReadID+`"}`)

	for _, path := range []string{"/hash-maps/m/items:watch?id=k", "/sorted-maps/m/items:watch", "/queues/q/items:watch"} {
		recordResponse(api.mustCall("GET "+path, ""), "")
	}

	for line, body := range map[string]string{
		"POST /cloud/v2/universes/1:publishMessage":       `{"topic": "t", "message": "m"}`,
		"POST /messaging-service/v1/universes/1/topics/t": `{"message": "m"}`,
		"GET /cloud/v2/universes/1/topics/t:subscribe":    "",
	} {
		recordResponse(api.mustCall(line, body), body)
	}

	for _, call := range devRESTCalls {
		recordResponse(api.mustCall(call.line, call.body), call.body)
	}

	mustCall("GET /"+mustCall("POST :flush?scope=TEST", "").Path+"?scope=TEST", "")
	mustCall("PUT /cloud/v2/universes/1/game-servers/s", `{"players": 3}`)

	operations, err := loadOpenAPIOperations()
	require.NoError(t, err)
	var described []string
	for _, op := range operations {
		described = append(described, op.route.Operation.OperationID)
	}
	require.ElementsMatch(t, described, called)
}
