package luau

import (
	"fmt"
	"unsafe"
)

// Limits bounds the resources of a VM. A zero field means its default. Exceeding a limit raises an error that scripts cannot catch.
type Limits struct {
	// Steps bounds the work of one VM.Call or Thread.Resume, including the threads that it resumes. A loop iteration or a call
	// costs one step, plus one for each 32 tokens of its body. A Go function costs 2, and a library function more, in
	// proportion to its work.
	Steps int
	// MemoryBytes bounds the estimated size of the reachable values. The VM may exceed it by 1/8 before it notices.
	MemoryBytes int
}

// The defaults of Limits.
const (
	DefaultSteps       = 100_000_000
	DefaultMemoryBytes = 256 << 20
)

const (
	maxCallDepth       = 20_000
	maxResumeDepth     = 200
	maxAllocationBytes = 1 << 30

	tokensPerStep  = 32
	bytesPerStep   = 64
	errorSteps     = 100 // The cost of unwinding to a pcall.
	resumeSteps    = 10
	goCallSteps    = 2
	goroutineSteps = 300
	formatSteps    = 10 // The cost of converting a number or an address to text.

	// nestingPerDepth is the syntactic nesting of a function that counts as one more call, since both use the Go stack.
	nestingPerDepth = 16
)

// The sizes that count towards Limits.MemoryBytes.
const (
	valueBytes     = int(unsafe.Sizeof(Value{}))
	entryBytes     = int(unsafe.Sizeof(entry{}))
	tableBytes     = int(unsafe.Sizeof(Table{}))
	objectBytes    = 64   // A function, userdata or buffer, without its contents.
	smallBytes     = 24   // A cell or a vector.
	frameBytes     = 1024 // A Frame, and the Go stack under it.
	goroutineBytes = 4096

	minCollectionBytes = 1 << 20
)

// memoryState decides when to trace. Sizes are in bytes.
type memoryState struct {
	estimate     int // The reachable size at the last trace, plus what was allocated since.
	collectAbove int // When estimate exceeds this, the next checkpoint collects.
	measureAbove int // When estimate exceeds this, ChargeMemory measures at once.
	traceCount   uint32
}

func (vm *VM) resetMemoryThresholds(reachableBytes int) {
	limit, m := vm.options.Limits.MemoryBytes, &vm.memory
	m.estimate, m.measureAbove = reachableBytes, limit
	if reachableBytes <= limit {
		m.measureAbove = max(limit, reachableBytes+limit/8)
	}
	// Collect before measuring, which cannot drop what only weak tables and abandoned coroutines hold.
	m.collectAbove = reachableBytes + min(max(3*reachableBytes, minCollectionBytes), (m.measureAbove-reachableBytes)*7/8)
}

// ChargeSteps counts work towards Limits.Steps, and raises an error if it is exceeded.
func (f *Frame) ChargeSteps(count int) {
	if f.vm.stepsLeft -= count; f.vm.stepsLeft < 0 {
		f.checkSteps()
	}
}

func (f *Frame) checkSteps() {
	if f.vm.stepsLeft+f.vm.deferredSteps < 0 {
		panic(f.limitError(StepLimitError, fmt.Sprintf("script exceeded the limit of %d steps without yielding", f.vm.options.Limits.Steps)))
	}
}

// chargeScan charges for reading byteCount bytes.
func (f *Frame) chargeScan(byteCount int) { f.ChargeSteps(byteCount / bytesPerStep) }

// chargeString charges for hashing or comparing v, if it is a long string.
func (f *Frame) chargeString(v Value) {
	if v.isString() {
		f.vm.stepsLeft -= len(v.text()) / bytesPerStep
	}
}

// tick charges count steps at a point where every live value is in a frame: a function's entry or a loop's back edge.
func (f *Frame) tick(count int, line int32) {
	if f.vm.stepsLeft -= count; f.vm.stepsLeft < 0 {
		f.runCheckpoint(line)
	}
}

func (f *Frame) runCheckpoint(line int32) {
	vm := f.vm
	f.line = line
	f.checkSteps()
	vm.stepsLeft, vm.deferredSteps = vm.stepsLeft+vm.deferredSteps, 0
	if vm.memory.estimate > vm.memory.collectAbove && !f.thread.isInCallback() {
		f.thread.top = f
		vm.collect()
	}
}

// ChargeMemory counts byteCount bytes, which the caller is about to allocate for a script, towards Limits.MemoryBytes.
// It raises an error if the limit would be exceeded.
func (f *Frame) ChargeMemory(byteCount int) {
	vm := f.vm
	vm.stepsLeft -= byteCount / bytesPerStep
	if vm.memory.estimate += byteCount; vm.memory.estimate > vm.memory.collectAbove || byteCount > maxAllocationBytes {
		f.checkMemory(byteCount)
	}
}

func (f *Frame) checkMemory(byteCount int) {
	vm := f.vm
	limit := vm.options.Limits.MemoryBytes
	if byteCount > min(limit, maxAllocationBytes) {
		vm.memory.estimate -= byteCount
		vm.stepsLeft += byteCount / bytesPerStep
		panic(f.limitError(MemoryLimitError, fmt.Sprintf("not enough memory: an allocation of %d bytes exceeds the limit of %d", byteCount, min(limit, maxAllocationBytes))))
	}
	if vm.memory.estimate > vm.memory.measureAbove {
		f.thread.top = f
		reachableBytes := vm.measure()
		if reachableBytes+byteCount > limit {
			vm.resetMemoryThresholds(reachableBytes)
			panic(f.limitError(MemoryLimitError, fmt.Sprintf("not enough memory: the VM exceeded the limit of %d bytes", limit)))
		}
		vm.resetMemoryThresholds(reachableBytes + byteCount)
		vm.memory.collectAbove = 0
	}
	vm.stepsLeft, vm.deferredSteps = 0, vm.stepsLeft+vm.deferredSteps
}

// MemoryBytes returns an upper estimate of the VM's reachable memory.
func (vm *VM) MemoryBytes() int { return vm.memory.estimate }

// StepsUsed returns the steps that the host's latest VM.Call or Thread.Resume has taken.
func (vm *VM) StepsUsed() int { return vm.options.Limits.Steps - vm.stepsLeft - vm.deferredSteps }
