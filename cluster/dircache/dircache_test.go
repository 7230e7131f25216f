package dircache

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestUpdateAppliesDirectoryThatCannotBeSaved(t *testing.T) {
	saveErr := errors.New("the disk is full")
	cache := New(&peerv1.Directory{Version: 1}, func(*peerv1.Directory) error { return saveErr })
	var changes [][2]uint64
	cache.Subscribe(func(previous, latest *peerv1.Directory) {
		changes = append(changes, [2]uint64{previous.Version, latest.Version})
	})
	saved := cache.NextSave()

	require.ErrorIs(t, cache.Update(&peerv1.Directory{Version: 2}), saveErr)
	require.EqualValues(t, 2, cache.Latest().Version)
	require.EqualValues(t, 1, cache.SavedDirectory().Version)
	require.False(t, isClosed(saved))

	saveErr = nil
	require.NoError(t, cache.Update(&peerv1.Directory{Version: 2}))
	require.EqualValues(t, 2, cache.SavedDirectory().Version)
	require.True(t, isClosed(saved))
	require.Equal(t, [][2]uint64{{1, 2}}, changes)
}

func TestUpdateIgnoresStaleDirectory(t *testing.T) {
	cache := New(&peerv1.Directory{Version: 5}, func(*peerv1.Directory) error { return errors.New("unexpected save") })
	for _, directory := range []*peerv1.Directory{nil, {Version: 4}, {Version: 5}} {
		require.NoError(t, cache.Update(directory))
		require.EqualValues(t, 5, cache.Latest().Version)
	}
}

func TestNextSaveFiresAfterSubscribers(t *testing.T) {
	cache := New(&peerv1.Directory{Version: 1}, func(*peerv1.Directory) error { return nil })
	saved := cache.NextSave()
	cache.Subscribe(func(_, _ *peerv1.Directory) { require.False(t, isClosed(saved)) })
	require.NoError(t, cache.Update(&peerv1.Directory{Version: 2}))
	require.True(t, isClosed(saved))
}

func TestUpdateAppliesDirectoryBeforeSavingIt(t *testing.T) {
	var cache *Cache
	var versionDuringSave uint64
	cache = New(&peerv1.Directory{Version: 1}, func(*peerv1.Directory) error { versionDuringSave = cache.Latest().Version; return nil })
	require.NoError(t, cache.Update(&peerv1.Directory{Version: 2}))
	require.EqualValues(t, 2, versionDuringSave)
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
