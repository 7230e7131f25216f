package peerv1

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryVerbHasAccessMode(t *testing.T) {
	for number, name := range Verb_name {
		if Verb(number) != Verb_NO_VERB {
			assert.True(t, int(number) < len(verbAccess) && verbAccess[number] != 0, "verb %s has no row in verbAccess", name)
		}
	}
}

func TestWritesIsFalseOnlyForReadVerbs(t *testing.T) {
	for verb, expected := range map[Verb]bool{Verb_GET: false, Verb_RANK: false, Verb_SET: true, Verb_NO_VERB: true, -1: true, 1000: true} {
		assert.Equal(t, expected, (&Op{Verb: verb}).Writes(), "verb %d", verb)
	}
}
