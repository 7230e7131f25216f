package test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/backup"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const backupBulkItems = 1500

type checkReport struct {
	Ok       bool
	Problems []string
	Groups   []struct{ Replicas []struct{ Hash string } }
	Accounts []struct{ Universe, Items, UsedBytes int64 }
}

func dialUniverse(t *testing.T, c *clustertest.Cluster, universe int64) *client.Client {
	conn, err := client.Dial(t.Context(), client.Config{Addrs: c.Addrs(), APIKey: c.APIKey, Universe: universe})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return conn
}

// writeBackupData gives universe 7 several parts of data, and then limits that the data is over.
func writeBackupData(s cliShell, c *clustertest.Cluster, clusterFlag string) {
	s.mustRun("universe create 7 --users 30 --limits off", clusterFlag)
	conn := dialUniverse(s.T, c, 7)
	bags, jobs := client.NewHashMap[string](conn, "bags"), client.NewQueue[string](conn, "jobs")
	var writes errgroup.Group
	writes.SetLimit(64)
	for i := range backupBulkItems {
		value := fmt.Sprint(i, strings.Repeat("x", 400))
		writes.Go(func() error { _, err := bags.Set(s.Context(), fmt.Sprint(i), value); return err })
		writes.Go(func() error { _, err := jobs.Add(s.Context(), value, client.Priority(i%3)); return err })
	}
	require.NoError(s, writes.Wait())
	_, err := jobs.Read(s.Context(), 5)
	require.NoError(s, err)
	for _, players := range []int{40, 0} {
		_, err = conn.ReportPlayers(s.Context(), "server", players)
		require.NoError(s, err)
	}
	s.mustRun("universe set 7 --limits roblox --memory-quota-bytes 1000 --partition-units 1000000 --request-quota-units 1000000", clusterFlag)

	s.mustRun("sortedmap set zoo cat 1 --sort-key -2.5 --ttl 1h", clusterFlag)
	s.mustRun("sortedmap set zoo dog [2] --sort-key text", clusterFlag)
	s.mustRun("sortedmap set zoo eel 3", clusterFlag)
	s.mustRun("hashmap set trial k 4 --scope test", clusterFlag)
	s.mustRun("hashmap set brief k 5 --ttl 10s", clusterFlag)
}

// listRestorableItems lists a structure, omitting the fields that a restore may change.
func listRestorableItems(t *testing.T, c *clustertest.Cluster, request *pb.ListItemsRequest) (items []string, versions []uint64) {
	request = request.CloneVT()
	for request.Count = 200; ; {
		page, err := pb.NewBrowserClient(c.Conn(0)).ListItems(t.Context(), request)
		require.NoError(t, err)
		for _, item := range page.Items {
			if request.Kind == pb.Kind_QUEUE {
				item.Key = ""
			}
			items = append(items, fmt.Sprint(item.Key, item.Value, item.SortKey, item.Priority, item.ExpiresAtMs))
			versions = append(versions, item.Version)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return items, versions
		}
	}
}

// interruptRestore restores a file's first parts, and closes the stream.
func interruptRestore(t *testing.T, c *clustertest.Cluster, path string, parts int) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	stream, err := pb.NewAdminClient(c.Conn(0)).Restore(t.Context())
	require.NoError(t, err)
	for part, err := range backup.Read(file) {
		require.NoError(t, err)
		require.NoError(t, stream.Send(part))
		progress, err := stream.Recv()
		require.NoError(t, err)
		require.False(t, progress.Done)
		if parts--; parts == 0 {
			break
		}
	}
	require.NoError(t, stream.CloseSend())
	_, err = stream.Recv()
	require.ErrorContains(t, err, "stops before its end")
}

func TestBackupRestoresIntoDifferentTopology(t *testing.T) {
	t.Parallel()
	s := cliShell{T: t}
	from := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	to := clustertest.Start(t, clustertest.Config{Nodes: 1, FrozenClock: true, Node: func(_ int, cfg *cluster.Config) {
		cfg.Partitions, cfg.MemoryGroups = 10, 2
	}})
	to.Advance(from.Now().Sub(to.Now()) + time.Minute)
	sourceFlag, targetFlag := "--dir="+writeClusterDir(t, from), "--dir="+writeClusterDir(t, to)
	writeBackupData(s, from, sourceFlag)

	dir := t.TempDir()
	path := filepath.Join(dir, "cluster.backup")
	assert.Contains(t, s.mustRun("backup", path, sourceFlag), "Saved 2 universes, 1 API key and 3005 items")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.True(t, info.Mode().Perm() == 0o600 || runtime.GOOS == "windows", info.Mode())
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotContains(t, string(content), from.APIKey)

	cut := filepath.Join(dir, "cut")
	require.NoError(t, os.WriteFile(cut, content[:len(content)-1], 0o600))
	before := s.mustRun("universe list --json", targetFlag)
	s.assertFails("cut short", "restore", cut, targetFlag)
	s.assertFails("universe 1 has data", "restore", path, sourceFlag)
	assert.Equal(t, before, s.mustRun("universe list --json", targetFlag))

	interruptRestore(t, to, path, 5)
	assert.Contains(t, s.mustRun("restore --admin-keys", path, targetFlag), "3004 items as of")
	s.assertFails("has data", "restore", path, targetFlag)

	for _, request := range []*pb.ListItemsRequest{
		{Universe: 7, Name: "bags"}, {Universe: 7, Name: "jobs", Kind: pb.Kind_QUEUE},
		{Universe: 1, Name: "zoo", Kind: pb.Kind_SORTED_MAP}, {Universe: 1, Name: "trial", Scope: pb.Scope_TEST},
	} {
		expected, oldVersions := listRestorableItems(t, from, request)
		got, newVersions := listRestorableItems(t, to, request)
		require.NotEmpty(t, expected)
		if request.Kind == pb.Kind_HASH_MAP {
			assert.ElementsMatch(t, expected, got)
		} else {
			assert.Equal(t, expected, got)
		}
		if request.Kind != pb.Kind_QUEUE {
			assert.Greater(t, newVersions[0]>>48, oldVersions[0]>>48)
		}
	}
	assert.JSONEq(t, s.mustRun("universe list --json", sourceFlag), s.mustRun("universe list --json", targetFlag))
	assert.Equal(t, "3", s.mustRun("sortedmap get zoo eel", targetFlag, "--api-key", from.APIKey), "the old key works")
	s.assertFails("TotalMemoryOverLimit", "hashmap set bags more 1 --universe 7", targetFlag)
	report := runForJSON[checkReport](s, "check", targetFlag)
	assert.True(t, report.Ok)
	assert.EqualValues(t, 2*backupBulkItems, report.Accounts[2].Items)
}

func TestCheckAndBackupUnderTraffic(t *testing.T) {
	t.Parallel()
	s := cliShell{T: t}
	c := clustertest.Start(t, clustertest.Config{LimitsOff: true})
	clusterFlag := "--dir=" + writeClusterDir(t, c)
	counters := client.NewHashMap[int](dialUniverse(t, c, 1), "counters")
	stop := make(chan struct{})
	var traffic errgroup.Group
	traffic.Go(func() error {
		for i := 0; ; i++ {
			select {
			case <-stop:
				return nil
			default:
				if _, err := counters.Set(t.Context(), fmt.Sprint(i%100), i, client.TTL(time.Second)); err != nil {
					return err
				}
			}
		}
	})
	dir := t.TempDir()
	for range 3 {
		report := runForJSON[checkReport](s, "check", clusterFlag)
		require.Len(t, report.Groups, 5)
		for _, group := range report.Groups {
			require.Len(t, group.Replicas, 3)
			assert.Len(t, group.Replicas[2].Hash, 16)
		}
		s.mustRun("backup", filepath.Join(dir, "backup"), clusterFlag)
	}
	close(stop)
	require.NoError(t, traffic.Wait())

	c.Stop(2)
	_, stderr, status := s.runCommand("check", clusterFlag)
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "memory-0 on n3 could not be checked")
	s.mustRun("backup", filepath.Join(dir, "backup"), clusterFlag)
	s.assertFails("no backup was written", "backup", filepath.Join(dir, "absent", "backup"), clusterFlag)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

func TestCheckBackupAndRestoreRequireAdminKey(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	game := createAPIKey(t, c, &pb.ApiKey{AllUniverses: true}, pb.PermitBrowse, pb.PermitHashMapRead, pb.PermitHashMapWrite)
	for _, secret := range []string{game.Secret, "unknown"} {
		admin := pb.NewAdminClient(c.ConnWithKey(0, secret))
		_, checkErr := admin.Check(t.Context(), &pb.CheckRequest{})
		saving, err := admin.Backup(t.Context(), &pb.BackupRequest{})
		require.NoError(t, err)
		_, backupErr := saving.Recv()
		loading, err := admin.Restore(t.Context())
		require.NoError(t, err)
		_, restoreErr := loading.Recv()
		for _, err := range []error{checkErr, backupErr, restoreErr} {
			assert.Equal(t, pb.Status_AccessDenied, pb.ErrorFrom(err).Status)
		}
	}
}
