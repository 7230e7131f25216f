package cluster

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// newAdjustableClock shares its offset with the test through a mapped file, so a change takes effect at once.
func newAdjustableClock() func() time.Time {
	file, err := os.Open(os.Getenv("FAULTS_CLOCK"))
	if err != nil {
		panic(err)
	}
	defer file.Close()
	shared, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	offset := (*atomic.Int64)(unsafe.Pointer(&shared[0]))
	return func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
}
