package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/shirou/gopsutil/v4/disk"
)

// datasetValueBytes is below the size from which values get an entropy coder, so random letters do not shrink.
const datasetValueBytes = 4000

// measureLargeDataset stores more than a node may keep in memory, reads all of it back, and follows the nodes' resident sets.
func (t *stageRun) measureLargeDataset(r row) error {
	s, megabytes := t.systems[playshard], float64(len(t.workload.keys)*datasetValueBytes)/1e6
	if err := checkFreeDisk(s.dir, 2*nodeCount*megabytes); err != nil {
		return err
	}
	result := metricValues{}
	measurePass := func(op operation, peak, speed metric) error {
		var peakBytes float64
		err := s.runWithBackground(func(ctx context.Context) (err error) {
			peakBytes, err = measurePeakResident(ctx, s.pids)
			return err
		}, func() error {
			start := time.Now()
			if err := s.callEachKey(t.workload, s.apis[goClient][op]); err != nil {
				return err
			}
			result[speed] = megabytes / time.Since(start).Seconds()
			return s.waitUntilIdle()
		})
		result[peak] = peakBytes / 1e6
		return err
	}
	if err := measurePass(dataSet, peakStored, storeRate); err != nil {
		return err
	}
	if err := measurePass(dataGet, peakRead, readRate); err != nil {
		return err
	}
	result[diskUsed] = float64(measureDirectorySize(s.dir)) / nodeCount / 1e6
	elapsed, err := s.measureRestart()
	result[restartTime] = elapsed.Seconds()
	t.recordResult(r, r.subjects[0], result)
	return err
}

// checkFreeDisk fails unless dir has megabytes of free space.
func checkFreeDisk(dir string, megabytes float64) error {
	usage, err := disk.Usage(dir)
	if err == nil && float64(usage.Free)/1e6 < megabytes {
		return fmt.Errorf("%s has %s MB free, and this needs %s; lower -stored-mb or set TMPDIR",
			os.TempDir(), formatNumber(float64(usage.Free)/1e6), formatNumber(megabytes))
	}
	return err
}

// measurePeakResident returns the largest resident set that any process in pids has, until ctx ends.
func measurePeakResident(ctx context.Context, pids []int) (bytes float64, err error) {
	for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil && err == nil; <-ticks {
		for _, pid := range pids {
			used, failed := readResourceUsage(pid)
			bytes, err = max(bytes, used.residentBytes), cmp.Or(err, failed)
		}
	}
	return bytes, err
}

// measureDirectorySize skips files that are deleted during the walk.
func measureDirectorySize(dir string) (sum int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error { // The visitor never fails.
		if err == nil && info.Mode().IsRegular() {
			sum += info.Size()
		}
		return nil
	})
	return sum
}
