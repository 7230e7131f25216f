package datadir_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/datadir"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func newDirectory(version uint64) *peerv1.Directory {
	return &peerv1.Directory{Version: version, Layout: &peerv1.Layout{ClusterId: "c1"}}
}

// newUsedDir returns the path of a directory on which node n1 has run.
func newUsedDir(t *testing.T) string {
	path := t.TempDir()
	dir, err := datadir.Open(path, "n1")
	require.NoError(t, err)
	require.NoError(t, dir.JoinCluster(newDirectory(1)))
	require.NoError(t, os.Mkdir(dir.ReplicasPath(), 0o700))
	_, err = dir.OpenManifest()
	require.NoError(t, err)
	require.NoError(t, dir.Close())
	return path
}

func TestDirPersistsIdentityDirectoriesAndMembers(t *testing.T) {
	path := newUsedDir(t)
	dir, err := datadir.Open(path, "n1")
	require.NoError(t, err)
	identity := dir.Identity()
	last, err := dir.ReadLatestDirectory()
	require.NoError(t, err)
	require.EqualValues(t, 1, last.Version, "the initial directory is the fallback")
	require.NoError(t, dir.SaveDirectory(newDirectory(9)))
	require.NoError(t, dir.SaveMembers([]*peerv1.Member{{Name: "n2", Peer: "127.0.0.1:1"}}))
	require.NoError(t, dir.Close())

	dir, err = datadir.Open(path, "n1")
	require.NoError(t, err)
	defer dir.Close()
	require.Equal(t, identity, dir.Identity())
	require.Equal(t, "c1", identity.ClusterID)
	initial, err := dir.ReadInitialDirectory()
	require.NoError(t, err)
	require.EqualValues(t, 1, initial.Version)
	last, err = datadir.ReadDirectory(path)
	require.NoError(t, err)
	require.EqualValues(t, 9, last.Version)
	require.Equal(t, "127.0.0.1:1", dir.ReadMembers()[0].Peer)
}

func TestOpenRejectsLockedDirectory(t *testing.T) {
	path := t.TempDir()
	require.False(t, datadir.InUse(path))
	dir, err := datadir.Open(path, "n1")
	require.NoError(t, err)
	require.True(t, datadir.InUse(path))
	_, err = datadir.Open(path, "n1")
	require.ErrorContains(t, err, "is in use by another node")
	require.NoError(t, dir.Close())
	require.False(t, datadir.InUse(path))
}

func TestOpenRejectsInvalidIdentity(t *testing.T) {
	for _, c := range []struct{ name, node, file, content, expected string }{
		{"another node's", "n2", "members.json", "{}", `belongs to node "n1"`},
		{"identity gone", "n1", "identity.json", "", "has replicas but no identity.json"},
		{"identity torn", "n1", "identity.json", `{"form`, "is damaged"},
		{"a later format", "n1", "identity.json", `{"format":4}`, "has format 4 and this playshard reads formats 1 to 3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := newUsedDir(t)
			file := filepath.Join(path, c.file)
			require.NoError(t, errors.Join(os.RemoveAll(file), os.RemoveAll(file+".copy")))
			if c.content != "" {
				require.NoError(t, os.WriteFile(file, []byte(c.content), 0o600))
			}
			_, err := datadir.Open(path, c.node)
			require.ErrorContains(t, err, c.expected)
			require.False(t, datadir.InUse(path))
		})
	}
}

func TestOpenManifestRejectsMissingFile(t *testing.T) {
	path := newUsedDir(t)
	require.NoError(t, errors.Join(os.Remove(filepath.Join(path, "custody.json")), os.Remove(filepath.Join(path, "custody.json.copy"))))
	dir, err := datadir.Open(path, "n1")
	require.NoError(t, err)
	defer dir.Close()
	_, err = dir.OpenManifest()
	require.ErrorContains(t, err, "custody.json is damaged")
}

func TestOnlyMachineCrashMarksReplicasSuspect(t *testing.T) {
	type run struct {
		boot         string
		fsync, clean bool
	}
	for _, c := range []struct {
		name    string
		runs    []run
		suspect bool
	}{
		{"a first start", []run{{boot: "a"}}, false},
		{"a killed process", []run{{boot: "a"}, {boot: "a"}}, false},
		{"a reboot after a clean stop", []run{{boot: "a", clean: true}, {boot: "b"}}, false},
		{"a crash while every commit was fsynced", []run{{boot: "a", fsync: true}, {boot: "b"}}, false},
		{"a crash", []run{{boot: "a"}, {boot: "b"}}, true},
		{"a crash before fsync was turned on", []run{{boot: "a"}, {boot: "b", fsync: true}}, true},
		{"a crash, and then a clean restart", []run{{boot: "a"}, {boot: "b", clean: true}, {boot: "b"}}, true},
		{"a kill with no boot id", []run{{}, {}}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, err := datadir.Open(t.TempDir(), "n1")
			require.NoError(t, err)
			defer dir.Close()
			var manifest *datadir.ReplicaManifest
			for _, r := range c.runs {
				manifest, err = dir.OpenManifest()
				require.NoError(t, err)
				_, err = manifest.BeginRun(datadir.Run{Boot: r.boot, Deferred: !r.fsync, DeferredGroups: []string{"memory-0"}, LogsWereClean: true})
				require.NoError(t, err)
				if r.clean {
					require.NoError(t, manifest.EndRun())
				}
			}
			require.Equal(t, c.suspect, manifest.Get("memory-0").Suspect)
			require.False(t, manifest.Get("coordinator").Suspect)
		})
	}
}

func TestEveryFlippedBitIsDetectedAndReadFromTheCopy(t *testing.T) {
	path := newUsedDir(t)
	expected, err := datadir.ReadIdentity(path)
	require.NoError(t, err)
	file := filepath.Join(path, "identity.json")
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	for bit := range 8 * len(content) {
		content[bit/8] ^= 1 << (bit % 8)
		require.NoError(t, os.WriteFile(file, content, 0o600))
		content[bit/8] ^= 1 << (bit % 8)
		actual, err := datadir.ReadIdentity(path)
		require.NoError(t, err, "bit %d", bit)
		require.Equal(t, expected, actual, "bit %d", bit)
	}

	dir, err := datadir.Open(path, "n1")
	require.NoError(t, err)
	require.Equal(t, []string{"identity.json"}, dir.RepairedFiles())
	require.NoError(t, dir.Close())
	repaired, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, content, repaired)

	content[len(content)/2] ^= 1
	require.NoError(t, errors.Join(os.WriteFile(file, content, 0o600), os.WriteFile(file+".copy", content, 0o600)))
	_, err = datadir.Open(path, "n1")
	require.ErrorContains(t, err, "identity.json is damaged")
}
