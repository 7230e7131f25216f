package platform

import (
	"fmt"
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// BootID returns a name that changes when the machine boots, and at no other time.
func BootID() (string, error) {
	id, err := readBootID()
	if err != nil {
		return "", fmt.Errorf("read the machine's boot id: %w", err)
	}
	return id, nil
}

// MemoryLimit returns the bytes of memory that the machine has, or the limit of this process's
// cgroup if that is less.
func MemoryLimit() (int64, error) {
	limit, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("read the machine's memory size: %w", err)
	}
	if cgroup, err := memlimit.FromCgroup(); err == nil { // It fails if there is no cgroup, or no limit.
		limit = min(limit, cgroup)
	}
	return int64(min(limit, math.MaxInt64)), nil
}
