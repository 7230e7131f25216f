package state

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// createUniversesAndKeys creates universes 7 and 8, and keys for one, both and all universes.
func (r *fixture) createUniversesAndKeys() {
	r.mustApply(&pb.CreateUniverseRequest{Universe: 7})
	r.mustApply(&pb.CreateUniverseRequest{Universe: 8})
	for _, key := range []*pb.ApiKey{{Id: "one", Universes: []int64{7}}, {Id: "both", Universes: []int64{7, 8}}, {Id: "all", AllUniverses: true}} {
		r.mustApply(&peerv1.StoredKey{Key: key, SecretSha256: []byte(key.Id)})
	}
}

func getKeyUniverses(directory *peerv1.Directory) map[string][]int64 {
	universes := map[string][]int64{}
	for _, stored := range directory.Keys {
		universes[stored.Key.Id] = stored.Key.Universes
	}
	return universes
}

var (
	keysBeforeDeletion = map[string][]int64{"root": nil, "one": {7}, "both": {7, 8}, "all": nil}
	keysAfterDeletion  = map[string][]int64{"root": nil, "both": {8}, "all": nil}
)

func TestDeletionRemovesUniverseFromEveryKey(t *testing.T) {
	r := newFixture(t)
	r.prunesKeys = true
	r.createUniversesAndKeys()
	shared := r.Directory()
	assert.Equal(t, []string{"one"}, r.mustApply(&pb.DeleteUniverseRequest{Universe: 7}).RevokedKeys)
	assert.Equal(t, keysAfterDeletion, getKeyUniverses(r.Directory()))
	assert.Equal(t, keysBeforeDeletion, getKeyUniverses(shared), "a directory that was handed out does not change")

	r.mustApply(&peerv1.StoredKey{Key: &pb.ApiKey{Id: "early", Universes: []int64{9}}, SecretSha256: []byte("early")})
	r.reloadFromSnapshot()
	require.NotNil(t, r.applyChange(&pb.DeleteUniverseRequest{Universe: 9}).Err)
	assert.Contains(t, getKeyUniverses(r.Directory()), "early", "a key may be created before its universe")
}

func TestOldLogKeepsKeysUntilTheFirstNewCommand(t *testing.T) {
	for _, fromSnapshot := range []bool{false, true} {
		r := newFixture(t)
		r.createUniversesAndKeys()
		r.mustApply(&pb.DeleteUniverseRequest{Universe: 7})
		if fromSnapshot {
			r.reloadFromSnapshot()
		}
		require.Equal(t, keysBeforeDeletion, getKeyUniverses(r.Directory()))
		r.prunesKeys = true
		r.mustApply(nil)
		assert.Equal(t, keysAfterDeletion, getKeyUniverses(r.Directory()))
	}
}
