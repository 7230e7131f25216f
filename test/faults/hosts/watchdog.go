//go:build faults && linux

package hosts

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"
)

const watchdogInterval = 200 * time.Millisecond

var peakResidentPattern = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// watchdog fails the test if a process's resident memory exceeds limitBytes. It reads the kernel's
// high-water mark, so it also sees a peak between two polls.
type watchdog struct {
	t          testing.TB
	limitBytes int64

	mu        sync.Mutex
	peakBytes int64
}

func (w *watchdog) watchProcess(name string, pid int) (stop func()) {
	var poller sync.WaitGroup
	stopping := make(chan struct{})
	poller.Go(func() {
		for {
			select {
			case <-stopping:
				return
			case <-time.After(watchdogInterval):
				w.checkProcess(name, pid)
			}
		}
	})
	return func() {
		close(stopping)
		poller.Wait()
	}
}

// checkProcess reports only the first excess.
func (w *watchdog) checkProcess(name string, pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := peakResidentPattern.FindSubmatch(status)
	if match == nil {
		return // The process has exited.
	}
	kibibytes, _ := strconv.ParseInt(string(match[1]), 10, 64) // The pattern matches only digits.
	residentBytes := kibibytes << 10

	w.mu.Lock()
	defer w.mu.Unlock()
	if residentBytes > w.limitBytes && w.peakBytes <= w.limitBytes {
		w.t.Errorf("%s %s exceeded its memory limit: %d bytes were resident, expected <= %d", time.Now().Format("15:04:05.000"), name, residentBytes, w.limitBytes)
	}
	w.peakBytes = max(w.peakBytes, residentBytes)
}

func (w *watchdog) getPeakBytes() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.peakBytes
}
