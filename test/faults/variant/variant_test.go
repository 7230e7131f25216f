package variant

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryPatchApplies(t *testing.T) {
	root, err := findModuleRoot()
	require.NoError(t, err)
	for _, patches := range [][]Patch{{AdjustableClock, MoveBreakpoints}, PlantedBugs} {
		_, err = writeOverlay(root, t.TempDir(), patches)
		require.NoError(t, err)
	}
}

func TestBuildRejectsPatchThatDoesNotApply(t *testing.T) {
	for _, old := range []string{"text that is gone", "func "} {
		_, err := Build(t.TempDir(), Patch{File: AdjustableClock.File, Old: old})
		require.ErrorContains(t, err, "no longer applies")
	}
}
