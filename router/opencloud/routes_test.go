package opencloud

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/proto/method"
)

func TestEveryMethodHasRoute(t *testing.T) {
	hasRoute := map[*method.Descriptor]bool{}
	for _, route := range Routes() {
		hasRoute[route.APIMethod] = true
	}
	for _, descriptor := range method.All() {
		assert.True(t, hasRoute[descriptor], "%s has no route", descriptor)
	}
}

func TestRoutesHavePermissionAndMatchTheirFamily(t *testing.T) {
	for _, route := range Routes() {
		assert.NotEmpty(t, route.Permission, route.Pattern)
		isDataMethod := route.APIMethod != nil && route.APIMethod.Family == method.DataStore
		assert.Equal(t, isDataMethod, route.data != nil, route.Pattern)
	}
}
