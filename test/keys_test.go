package test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/cluster/clustertest"
)

func TestKeyAndUniverseCommands(t *testing.T) {
	t.Parallel()
	dir := "--dir=" + writeClusterDir(t, clustertest.Start(t, clustertest.Config{Nodes: 1}))

	t.Run("a key does not reach a later universe of the same id", func(t *testing.T) {
		s := cliShell{T: t}
		s.mustRun("universe create 7", dir)
		only, both := s.mustRun("key create only --universe 7", dir), s.mustRun("key create both --universe 1,7", dir)
		assert.Len(t, runForJSON[struct{ RevokedKeys []string }](s, "universe delete 7", dir).RevokedKeys, 1)
		s.mustRun("universe create 7", dir)
		s.assertFails("unknown or revoked", "hashmap set m k 1 --universe 7 --api-key", only, dir)
		s.assertFails("does not cover universe 7", "hashmap set m k 1 --universe 7 --api-key", both, dir)
		s.mustRun("hashmap set m k 1 --universe 1 --api-key", both, dir)
	})

	t.Run("revoke takes a name that one key has", func(t *testing.T) {
		s := cliShell{T: t}
		single, twin := s.mustRun("key create single", dir), s.mustRun("key create twin", dir)
		s.mustRun("key create twin", dir)
		s.mustRun("key revoke single", dir)
		s.assertFails("unknown or revoked", "hashmap set m k 1 --api-key", single, dir)
		s.assertFails(`no API key has the id or the name "single"`, "key revoke single", dir)
		s.assertFails(`2 API keys have the name "twin"`, "key revoke twin", dir)
		s.assertFails("KEY is empty", "key revoke", "", dir)
		s.mustRun("hashmap set m k 1 --api-key", twin, dir)
	})

	t.Run("create and set show the bytes in use", func(t *testing.T) {
		s := cliShell{T: t}
		assert.Regexp(t, `Storage +0 of`, s.mustRun("universe create 8", dir))
		s.mustRun("hashmap set m k 1 --universe 8", dir)
		changed := s.mustRun("universe set 8 --users 5", dir)
		assert.Regexp(t, `(?m)^live +\d+ +\d+ +[1-9]\d*$`, changed)
		assert.Equal(t, s.mustRun("universe show 8", dir), changed)
	})
}
