package wire

import "runtime"

// maxYields bounds YieldWhileGrowing when size keeps growing.
const maxYields = 16

// YieldWhileGrowing yields the processor until size stops growing, so that runnable goroutines can add to a batch.
// One yield is not enough: the scheduler returns after about 60 goroutines.
func YieldWhileGrowing(size func() int) {
	for before, yields := -1, 0; yields < maxYields; yields++ {
		now := size()
		if now == before {
			return
		}
		before = now
		runtime.Gosched()
	}
}
