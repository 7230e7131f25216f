package cli

import (
	"runtime/debug"

	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/platform"
)

// limitMemory sets the runtime's soft memory limit from a node's limit in bytes. A limit of 0 means the
// machine's. A lower GOMEMLIMIT takes precedence.
func limitMemory(limit int64) (err error) {
	if limit <= 0 { // cluster.Config rejects a negative limit.
		if limit, err = platform.MemoryLimit(); err != nil {
			return err
		}
	}
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), memlimit.ComputeSoftLimit(limit)))
	return nil
}
