//go:build !cgo

package memlimit

// cachesAreOffHeap is false because Pebble allocates its caches on the Go heap when cgo is disabled, as it
// is in a release build.
const cachesAreOffHeap = false
