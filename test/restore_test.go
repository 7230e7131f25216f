package test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/backup"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func newSavedKey(secret string, key *pb.ApiKey) *pb.BackupHeader_Key {
	hash := sha256.Sum256([]byte(secret))
	key.Id, key.Name = secret, secret
	if !key.Admin {
		key.Permissions = []string{string(pb.PermitSortedMapRead)}
	}
	return &pb.BackupHeader_Key{Key: key, SecretSha256: hash[:]}
}

// writeBackup saves a backup of universe 7, whose sorted map board-0 has the items a and b in two parts.
func writeBackup(t *testing.T, c *clustertest.Cluster, header *pb.BackupHeader) (path string) {
	header.Universes, header.Items = []*pb.Universe{{Id: 7}}, 2
	parts := []*pb.BackupPart{{Part: &pb.BackupPart_Header{Header: header}}}
	for _, key := range []string{"a", "b"} {
		item := &pb.Item{Key: key, Value: "1", ExpiresAtMs: c.Now().AddDate(0, 0, 1).UnixMilli()}
		run := &pb.BackupItems_Run{Universe: 7, Kind: pb.Kind_SORTED_MAP, Name: "board-0", Items: []*pb.Item{item}}
		parts = append(parts, &pb.BackupPart{Part: &pb.BackupPart_Items{Items: &pb.BackupItems{Runs: []*pb.BackupItems_Run{run}}}})
	}
	parts = append(parts, &pb.BackupPart{Part: &pb.BackupPart_End{End: &pb.BackupEnd{}}})
	file, err := os.Create(filepath.Join(t.TempDir(), "backup"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, backup.Write(file, func(yield func(*pb.BackupPart, error) bool) {
		for _, part := range parts {
			if !yield(part, nil) {
				return
			}
		}
	}))
	return file.Name()
}

func TestInterruptedRestoreRejectsCalls(t *testing.T) {
	t.Parallel()
	s, c := cliShell{T: t}, clustertest.Start(t, clustertest.Config{Nodes: 1})
	dir := "--dir=" + writeClusterDir(t, c)
	path, otherPath := writeBackup(t, c, &pb.BackupHeader{Id: "first"}), writeBackup(t, c, &pb.BackupHeader{Id: "second"})
	s.assertFails("no unfinished restore", "restore --abandon", dir)
	interruptRestore(t, c, path, 2)
	c.Stop(0)
	c.Restart(0)
	c.CoordinatorLeader()

	ctx, memory := t.Context(), pb.NewMemoryStoreClient(c.Conn(0))
	_, getErr := memory.SortedMapGet(ctx, &pb.GetRequest{Universe: 7, Name: "board-0", Key: "b"})
	_, listErr := pb.NewBrowserClient(c.Conn(0)).ListItems(ctx, &pb.ListItemsRequest{Universe: 7, Name: "m", Count: 1})
	_, flushErr := pb.NewControlClient(c.Conn(0)).Flush(ctx, &pb.FlushRequest{Universe: 7})
	dataErr := dataStoreClient{t, pb.NewDataStoreClient(c.Conn(0)), 7}.setEntry("players", "k", "1")
	for _, err := range []error{getErr, listErr, flushErr, dataErr} {
		assert.ErrorContains(t, err, "universe 7 rejects calls until its restore is finished")
	}
	assert.Regexp(t, `(?s)not healthy: a restore is unfinished.*universes \[7\] refuse calls`, s.mustRun("status", dir))
	assert.False(t, runForJSON[struct{ Healthy bool }](s, "status", dir).Healthy)
	assert.Contains(t, testutil.ScrapeMetrics(t, c.Nodes[0].HTTP, "").Text, "\nplayshard_restore_unfinished 1\n")
	s.assertFails("a restore is unfinished", "backup", filepath.Join(t.TempDir(), "partial"), dir)
	s.assertFails("another backup is unfinished", "restore", otherPath, dir)

	assert.Equal(t, "Abandoned the restore, and deleted its 1 universe.", s.mustRun("restore --abandon", dir))
	assert.True(t, runForJSON[struct{ Healthy bool }](s, "status", dir).Healthy)
	s.assertFails("universe 7 does not exist", "universe show 7", dir)

	s.mustRun("universe create 7", dir)
	s.mustRun("hashmap set bags k 1 --universe 7", dir)
	s.assertFails("universe 7 has data", "restore", path, dir)
	s.mustRun("universe delete 7", dir)

	interruptRestore(t, c, otherPath, 2)
	s.mustRun("hashmap set bags k 1", dir) // Universe 1 is not in the backup.
	s.mustRun("restore", otherPath, dir)
	assert.Equal(t, "a b", runForJSON[cliPage](s, "sortedmap range board-0 --universe 7", dir).joinKeys())
	assert.Equal(t, "1", s.mustRun("hashmap get bags k", dir))
	assert.True(t, runForJSON[struct{ Healthy bool }](s, "status", dir).Healthy)
}

func TestRestoreChecksKeysAndPartitionsBeforeItLoads(t *testing.T) {
	t.Parallel()
	s, c := cliShell{T: t}, clustertest.Start(t, clustertest.Config{Nodes: 1})
	dir := "--dir=" + writeClusterDir(t, c)
	header := &pb.BackupHeader{Id: "keys", Partitions: 5, Keys: []*pb.BackupHeader_Key{
		newSavedKey("old-admin", &pb.ApiKey{Admin: true}), newSavedKey("two-universes", &pb.ApiKey{Universes: []int64{1, 7}}),
	}}
	for len(header.Keys) < 1000 {
		header.Keys = append(header.Keys, newSavedKey(fmt.Sprint("game-", len(header.Keys)), &pb.ApiKey{Universes: []int64{7}}))
	}
	path := writeBackup(t, c, header)
	before := s.mustRun("universe list --json", dir)
	s.assertFails(`"board-0" of universe 7 is named like a shard`, "restore", path, dir)
	s.assertFails("adds 1000 API keys to the cluster's 1, and the limit is 1000", "restore --admin-keys --ignore-sharded-maps", path, dir)
	assert.Equal(t, before, s.mustRun("universe list --json", dir))

	type summary struct{ Keys, SkippedAdminKeys int }
	assert.Equal(t, summary{Keys: 999, SkippedAdminKeys: 1}, runForJSON[summary](s, "restore --ignore-sharded-maps", path, dir))
	s.assertFails("unknown or revoked", "key list --api-key old-admin", dir)
	for _, secret := range []string{"game-999", "two-universes"} {
		assert.Equal(t, "1", s.mustRun("sortedmap get board-0 b --universe 7 --api-key", secret, dir))
	}
	s.assertFails("does not cover universe 1", "sortedmap get board-0 b --universe 1 --api-key two-universes", dir)
}
