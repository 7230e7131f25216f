package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestClaimsSurviveFlushAndMove(t *testing.T) {
	runSeeds(t, 1, 0, newMemoryMachine, func(w *world) {
		const recordedClient, releasedClient = 1, 2
		runClaimOp := func(verb peerv1.Verb, client, fingerprint uint64) *peerv1.Result {
			return w.runAtOwner(&peerv1.Op{
				Verb: verb, Universe: universe, Client: client, Sequence: 1, FirstAttemptMs: w.nowMs, Generation: fingerprint, Key: "attempt", Value: "response",
			})
		}
		w.initGroups()
		runClaimOp(peerv1.Verb_CLAIM_KEY, recordedClient, 7)
		runClaimOp(peerv1.Verb_CLAIM_KEY, releasedClient, 7)
		require.Equal(w, "attempt", runClaimOp(peerv1.Verb_CLAIM_KEY, releasedClient, 7).Key, "a claim shares no memory with its log entry")
		w.runOp(w.groups[0], &peerv1.Op{Verb: peerv1.Verb_FLUSH, Universe: universe, Generation: 1})
		m := w.startCopy(&peerv1.Op{Verb: peerv1.Verb_ABANDON, Universe: universe})

		// Both claims change after they have been copied.
		runClaimOp(peerv1.Verb_RECORD_RESPONSE, recordedClient, 7)
		runClaimOp(peerv1.Verb_RELEASE_KEY, releasedClient, 7)
		w.deliverStep(w.newImportOp(0, m, true))
		w.owners[0] = m.target
		w.sendStep(m.target, 0, m.newStep(peerv1.MoveStep_ACTIVATE))

		recorded := runClaimOp(peerv1.Verb_CLAIM_KEY, recordedClient, 8)
		require.Equal(w, []any{uint64(7), true, "response"}, []any{recorded.Version, recorded.Found, recorded.Key})
		require.EqualValues(w, 8, runClaimOp(peerv1.Verb_CLAIM_KEY, releasedClient, 8).Version)
	})
}
