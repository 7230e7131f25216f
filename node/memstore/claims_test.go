package memstore

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestClaimSurvivesSnapshotsUntilItsAttemptReleasesIt(t *testing.T) {
	f := newFixture(t)
	runClaimOp := func(verb peerv1.Verb, fingerprint uint64, attempt, response string) *peerv1.Result {
		f = f.cloneViaSnapshot()
		return f.mustRunOp(withNewClient(&peerv1.Op{Verb: verb, Universe: 1, Generation: fingerprint, Key: attempt, Value: response}, 1))
	}
	pending := &peerv1.Result{Version: 7, Key: "first"}
	requireEqualResults(t, pending, runClaimOp(peerv1.Verb_CLAIM_KEY, 7, "first", ""))
	requireEqualResults(t, pending, runClaimOp(peerv1.Verb_CLAIM_KEY, 7, "first", ""))
	runClaimOp(peerv1.Verb_RELEASE_KEY, 7, "second", "")
	runClaimOp(peerv1.Verb_RECORD_RESPONSE, 8, "second", "of another request")
	requireEqualResults(t, pending, runClaimOp(peerv1.Verb_CLAIM_KEY, 8, "second", ""))

	runClaimOp(peerv1.Verb_RELEASE_KEY, 7, "first", "")
	require.Zero(t, f.sessions.Bytes())

	runClaimOp(peerv1.Verb_CLAIM_KEY, 8, "third", "")
	runClaimOp(peerv1.Verb_CLAIM_KEY, 8, "fourth", "")
	runClaimOp(peerv1.Verb_RELEASE_KEY, 8, "third", "") // The fourth attempt may have been applied.
	requireEqualResults(t, &peerv1.Result{Version: 8, Key: "third"}, runClaimOp(peerv1.Verb_CLAIM_KEY, 9, "other", ""))

	runClaimOp(peerv1.Verb_RECORD_RESPONSE, 8, "third", "{}")
	runClaimOp(peerv1.Verb_RECORD_RESPONSE, 8, "fourth", "later")
	runClaimOp(peerv1.Verb_RELEASE_KEY, 8, "third", "")
	requireEqualResults(t, &peerv1.Result{Version: 8, Found: true, Key: "{}"}, runClaimOp(peerv1.Verb_CLAIM_KEY, 8, "fifth", ""))
}
