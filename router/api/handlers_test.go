package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/proto/method"
)

func TestEveryMethodHasHandler(t *testing.T) {
	for _, m := range method.All() {
		if m.Family == method.DataStore {
			assert.NotNil(t, dataHandlers[m].start, m.Name)
		} else {
			assert.NotNil(t, memoryHandlers[m.Index], m.Name)
		}
	}
}
