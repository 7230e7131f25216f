package luau

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Options configures a VM. The zero Options is valid.
type Options struct {
	Limits Limits
	// Print receives each line that print writes, without a newline. If it is nil, the lines are discarded.
	Print func(f *Frame, line string)
	// Now is the clock of os.time, os.date and os.clock. The default is time.Now.
	Now func() time.Time
	// RandomSeed seeds math.random.
	RandomSeed uint64
	// OnThreadCreate, if not nil, is called for each new coroutine. parent is the running thread, or nil if there is none.
	OnThreadCreate func(parent, child *Thread)
	// IndexVector, if not nil, is the __index function of vectors, for keys other than their components. It must capture no value.
	IndexVector Value
	// IsUnordered, if not nil, reports the values for which <, <=, > and >= are false, as for NaN, instead of an error.
	IsUnordered func(Value) bool
}

// VM is an isolated Luau state. Close it, or the goroutines of its coroutines leak.
type VM struct {
	// HostData belongs to the host. If it implements Referrer, its values are retained.
	HostData any

	// stepsLeft + deferredSteps is what remains of Limits.Steps. Moving steps to deferredSteps forces a checkpoint.
	stepsLeft, deferredSteps int
	memory                   memoryState

	vectorBatch *[vectorBatchSize]Vector
	vectorCount uint

	options   Options
	globals   *Table
	startTime time.Time
	random    randomGenerator
	lastID    uint32
	sharedIDs map[*header]uint32

	current     *Thread   // The running thread, or nil.
	threads     []*Thread // The coroutines that Close must end.
	idleWorkers []*worker
	retained    map[Value]int
	isClosed    bool
}

// ErrClosed is the error of running code in a closed VM.
var ErrClosed = errors.New("luau: the VM is closed")

// New returns a VM with the standard libraries.
func New(options Options) *VM {
	options.Limits.Steps = cmp.Or(options.Limits.Steps, DefaultSteps)
	options.Limits.MemoryBytes = cmp.Or(options.Limits.MemoryBytes, DefaultMemoryBytes)
	if options.Now == nil {
		options.Now = time.Now
	}
	vm := &VM{
		options:   options,
		globals:   standardGlobals.Clone(),
		startTime: options.Now(),
		sharedIDs: map[*header]uint32{},
		retained:  map[Value]int{},
	}
	vm.globals.SetField("_G", vm.globals.Value())
	vm.random.setSeed(options.RandomSeed)
	vm.resetMemoryThresholds(0)
	return vm
}

// Globals returns the table of global variables. It is writable, and the library tables in it are frozen.
func (vm *VM) Globals() *Table { return vm.globals }

// Load returns chunk as a function whose global variables are the fields of environment, or of Globals if that is nil.
func (vm *VM) Load(chunk *Chunk, environment *Table) Value {
	return (&function{prototype: chunk.main, environment: cmp.Or(environment, vm.globals)}).value()
}

// Call calls callee to completion on the caller's goroutine, where it cannot yield. The error is ErrClosed or an *Error.
func (vm *VM) Call(callee Value, arguments ...Value) ([]Value, error) {
	if vm.isClosed {
		return nil, ErrClosed
	}
	t := vm.makeThread(callee, vm.globals)
	t.isMain = true
	return exportResults(t.resume(arguments))
}

// exportResults copies results out of the VM's buffers, and converts err without making a non-nil interface of nil.
func exportResults(results []Value, err *Error) ([]Value, error) {
	if err != nil {
		return nil, err
	}
	return slices.Clone(results), nil
}

// CurrentThread returns the running thread, or nil if no Luau code or GoFunction is running.
func (vm *VM) CurrentThread() *Thread { return vm.current }

// Retain reports that the host holds v, until a matching Release. See the package documentation.
func (vm *VM) Retain(v Value) { vm.retained[v]++ }

// Release undoes one Retain.
func (vm *VM) Release(v Value) {
	if vm.retained[v]--; vm.retained[v] <= 0 {
		delete(vm.retained, v)
	}
}

// Close ends every suspended coroutine and its goroutine. The deferred calls of suspended Go functions run, but no Luau code does.
// Close panics if it is called while the VM is running.
func (vm *VM) Close() {
	if vm.current != nil {
		panic("luau: VM.Close called while the VM is running")
	}
	vm.isClosed = true
	for len(vm.threads) > 0 {
		vm.threads[len(vm.threads)-1].closeSuspended()
	}
	for _, w := range vm.idleWorkers {
		w.stop()
	}
	vm.idleWorkers = nil
}
