package test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/backup"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/datadir"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// formatFixture is what testdata/make-fixture.sh had the release of one format write.
type formatFixture struct {
	format int
	header *pb.BackupHeader
}

const fixtureKey = "fixture-admin-key"

func (f formatFixture) getPath(name string) string {
	return filepath.Join("testdata", fmt.Sprint("format-", f.format), name)
}

// newConfig stops the clock where the fixture was made, so that its items never expire.
func (f formatFixture) newConfig(nodes int) clustertest.Config {
	return clustertest.Config{Nodes: nodes, FrozenAt: time.UnixMilli(f.header.TakenAtMs)}
}

func forEachFixture(t *testing.T, test func(*testing.T, formatFixture)) {
	for format := 1; format <= peerv1.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			f := formatFixture{format: format}
			file, err := os.Open(f.getPath("cluster.backup"))
			require.NoError(t, err)
			defer file.Close()
			f.header, err = backup.Verify(file)
			require.NoError(t, err)
			test(t, f)
		})
	}
}

func requireFixtureMemoryStores(s cliShell, clusterFlag ...string) {
	for i := 1; i <= 12; i++ {
		assert.Equal(s, fmt.Sprintf(`{"coins":%d}`, i), s.mustRun(fmt.Sprint("hashmap get bags player", i), clusterFlag...))
	}
	assert.Len(s, runForJSON[cliPage](s, "hashmap list bags --all", clusterFlag...).Items, 13)
	assert.Equal(s, "true", s.mustRun("hashmap get bags last", clusterFlag...))
	assert.Equal(s, `"test"`, s.mustRun("hashmap get trial k --scope test", clusterFlag...))
	assert.Equal(s, "[7]", s.mustRun("hashmap get bags ana --universe 7", clusterFlag...))
	assert.Equal(s, "cat dog eel", runForJSON[cliPage](s, "sortedmap range zoo", clusterFlag...).joinKeys())
	jobs := runForJSON[cliPage](s, "queue peek jobs", clusterFlag...).Items
	require.Len(s, jobs, 2)
	assert.Equal(s, []any{"sooner", "later"}, []any{jobs[0].Value, jobs[1].Value})
}

func requireFixtureDataStores(s cliShell, d dataStoreClient, clusterFlag ...string) {
	for i := 1; i <= 12; i++ {
		assert.Equal(s, fmt.Sprintf(`{"level":%d}`, i), d.getValue("players", fmt.Sprint("player", i)))
	}
	for _, bytes := range []int{1000, 100_000} {
		assert.Equal(s, `"`+strings.Repeat("0", bytes)+`"`, d.getValue("players", fmt.Sprint("zeros", bytes)))
	}
	described := runForJSON[struct {
		UserIDs  []int64
		Metadata map[string]int
	}](s, "datastore get players zeros1000", clusterFlag...)
	assert.Equal(s, "{[7] map[v:1]}", fmt.Sprint(described))
	assert.Len(s, d.listVersions("players", "gone"), 2)
	assert.Equal(s, "5", s.mustRun("datastore ordered get wins ana", clusterFlag...))
	s.assertFails("DatastoreDeleted", "datastore get old k", clusterFlag...)
	s.mustRun("datastore undelete old", clusterFlag...)
	assert.Equal(s, "1", d.getValue("old", "k"))
}

func (f formatFixture) requireAllData(s cliShell, c *clustertest.Cluster) {
	clusterFlag := []string{"--addr", c.Nodes[0].GRPC, "--api-key", fixtureKey}
	requireFixtureMemoryStores(s, clusterFlag...)
	control := pb.NewControlClient(c.ConnWithKey(0, fixtureKey))
	list, err := control.ListUniverses(s.Context(), &pb.ListUniversesRequest{})
	require.NoError(s, err)
	require.Len(s, list.Universes, 2)
	second := list.Universes[1]
	assert.Equal(s, []any{int64(7), "Second game", int64(30), int64(1234)}, []any{second.Id, second.Label, second.Users, second.Overrides.GetPartitionUnits()})
	keys := s.mustRun("key list", clusterFlag...)
	for _, saved := range f.header.Keys {
		assert.Contains(s, keys, saved.Key.Id)
	}
	assert.Regexp(s, `reader +7 .*memory-store.hash-map:read\b`, keys)

	d := dataStoreClient{s.T, pb.NewDataStoreClient(c.ConnWithKey(0, fixtureKey)), 1}
	if f.format >= 2 {
		assert.EqualValues(s, 40, second.LifetimeUsers)
		requireFixtureDataStores(s, d, clusterFlag...)
	}
	require.NoError(s, d.setEntry("new", "k", "1"))
	assert.Equal(s, "1", d.getValue("new", "k"))
	s.mustRun("check", clusterFlag...)
}

func TestDataDirectoriesOfEveryFormatOpen(t *testing.T) {
	t.Parallel()
	forEachFixture(t, func(t *testing.T, f formatFixture) {
		s := cliShell{T: t}
		nodes, err := zip.OpenReader(f.getPath("nodes.zip"))
		require.NoError(t, err)
		defer nodes.Close()
		c := clustertest.Resume(t, f.newConfig(3), nodes, fixtureKey)
		c.Restart(0)
		c.Restart(1)
		if f.format == 1 { // The durable group waits for n3.
			clusterFlag := []string{"--addr", c.Nodes[0].GRPC, "--api-key", fixtureKey}
			c.WaitHealthy()
			requireFixtureMemoryStores(s, clusterFlag...)
			s.assertFails("migrating from data format 1", "universe set 7 --lifetime-users 5", clusterFlag...)
		}
		c.Restart(2)
		c.WaitHealthy()
		if f.format < peerv1.Format { // The partitions that an earlier release wrote move to new groups.
			c.AddNode()
			testutil.WaitUntilTrue(t, "each kind has four groups", func() bool {
				status, _ := pb.NewControlClient(c.Conn(0)).GetClusterStatus(t.Context(), &pb.GetClusterStatusRequest{})
				return status.GetBalanced() && len(status.Groups) == 1+4+4
			})
		}
		f.requireAllData(s, c)

		identity, err := datadir.ReadIdentity(c.Dir(2))
		require.NoError(t, err)
		assert.Equal(t, peerv1.Format, identity.Format)
	})
}

func TestBackupsOfEveryFormatAreRestored(t *testing.T) {
	t.Parallel()
	forEachFixture(t, func(t *testing.T, f formatFixture) {
		s := cliShell{T: t}
		c := clustertest.Start(t, f.newConfig(1))
		s.mustRun("restore --admin-keys", f.getPath("cluster.backup"), "--dir", writeClusterDir(t, c))
		f.requireAllData(s, c)
	})
}
