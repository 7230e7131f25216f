package cluster

import "bytes"

var leakedMemory []byte

// leakMemory is a bug: it keeps 256 MB resident.
func leakMemory() { leakedMemory = bytes.Repeat([]byte{1}, 256<<20) }
