//go:build cgo

package memlimit

// cachesAreOffHeap is true because Pebble allocates its caches with malloc when cgo is enabled, as it is
// by default in a `go build` on a machine that has a C compiler.
const cachesAreOffHeap = true
