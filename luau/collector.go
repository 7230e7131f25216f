package luau

import (
	"slices"
	"strings"
	"unsafe"
)

// tracer marks the objects that are reachable in a VM, and adds up their sizes. It frees nothing: Go's collector does.
// Tracing depends only on what scripts have allocated, so weak tables are cleared at the same moments in every run.
type tracer struct {
	mark uint32
	// isConservative also counts what a collection would drop: weak entries, abandoned coroutines and stale values in frames.
	isConservative bool
	pending        []Value
	weakTables     []*Table // The tables that may hold unmarked objects.
	longStrings    map[unsafe.Pointer]bool
	totalBytes     int
}

// Collect clears the dead entries of weak tables, and closes the suspended coroutines that nothing can resume.
// The VM does so by itself as scripts allocate. Collect does nothing inside a metamethod or Frame.CallWithoutYield.
func (vm *VM) Collect() {
	if !vm.current.isInCallback() {
		vm.collect()
	}
}

func (vm *VM) collect() {
	tr := vm.trace(false)
	for _, table := range tr.weakTables {
		tr.clearDeadEntries(table)
	}
	for _, t := range slices.Clone(vm.threads) {
		if t.mark != tr.mark {
			t.isCollected = true
			t.closeSuspended()
		}
	}
	for _, w := range vm.idleWorkers {
		w.frames = nil
	}
	vm.resetMemoryThresholds(tr.totalBytes)
}

// measure returns the reachable size. Unlike collect, it is safe while Go variables hold the only reference to a value.
func (vm *VM) measure() int { return vm.trace(true).totalBytes }

func (vm *VM) trace(isConservative bool) *tracer {
	vm.memory.traceCount = vm.memory.traceCount%(sharedMark-1) + 1
	tr := &tracer{mark: vm.memory.traceCount, isConservative: isConservative, longStrings: map[unsafe.Pointer]bool{}}
	tr.visitTable(vm.globals)
	tr.visitHostData(vm.HostData)
	for v := range vm.retained {
		tr.visit(v)
	}
	for t := vm.current; t != nil; t = t.resumer {
		tr.visit(t.Value())
	}
	for _, t := range vm.threads {
		if t.isRetained || isConservative {
			tr.visit(t.Value())
		}
	}
	for len(tr.pending) > 0 {
		last := len(tr.pending) - 1
		v := tr.pending[last]
		tr.pending = tr.pending[:last]
		tr.scanObject(v)
	}
	return tr
}

func (tr *tracer) isDead(v Value) bool {
	object := v.getHeader()
	return object != nil && object.mark != tr.mark && object.mark != sharedMark
}

func (tr *tracer) visit(v Value) {
	switch {
	case v.isNumber() || v.pointer == nil:
	case v.isShortString():
		tr.totalBytes += len(v.text())
	case v.isString():
		if !tr.longStrings[v.pointer] {
			tr.longStrings[v.pointer] = true
			tr.totalBytes += len(v.text())
		}
	case v.isObject(TypeVector):
		tr.totalBytes += smallBytes
	case tr.isDead(v):
		v.getHeader().mark = tr.mark
		tr.pending = append(tr.pending, v)
	}
}

func (tr *tracer) visitAll(values []Value) {
	tr.totalBytes += len(values) * valueBytes
	for _, v := range values {
		tr.visit(v)
	}
}

func (tr *tracer) visitTable(t *Table) {
	if t != nil {
		tr.visit(t.Value())
	}
}

func (tr *tracer) visitHostData(data any) {
	if referrer, ok := data.(Referrer); ok {
		referrer.VisitValues(tr.visit)
	}
}

func (tr *tracer) scanObject(v Value) {
	switch v.Type() {
	case TypeTable:
		tr.scanTable(v.table())
	case TypeThread:
		tr.scanThread(v.AsThread())
	case TypeFunction:
		tr.totalBytes += objectBytes
		tr.visitAll(v.asFunction().upvalues)
		tr.visitTable(v.asFunction().environment)
	case TypeUserdata:
		tr.totalBytes += objectBytes
		tr.visitTable(v.AsUserdata().metatable)
		tr.visitHostData(v.AsUserdata().Data)
	case TypeBuffer:
		tr.totalBytes += objectBytes + len(v.AsBuffer().Bytes)
	default:
		tr.totalBytes += smallBytes
		tr.visit(v.cell().value)
	}
}

func (tr *tracer) scanTable(t *Table) {
	tr.totalBytes += t.getSizeBytes()
	tr.visitTable(t.metatable)
	mode, _ := getMetamethod(t.Value(), keyMode).AsString()
	hasWeakKeys, hasWeakValues := strings.Contains(mode, "k"), strings.Contains(mode, "v")
	hasSkipped := false
	visit := func(v Value, isWeak bool) {
		if isWeak && !tr.isConservative && v.getHeader() != nil {
			hasSkipped = true
		} else {
			tr.visit(v)
		}
	}
	for _, value := range t.array {
		visit(value, hasWeakValues)
	}
	for _, e := range t.entries[:t.entryCount] {
		visit(e.key, hasWeakKeys || e.value.IsNil())
		visit(e.value, hasWeakValues)
	}
	if hasSkipped {
		tr.weakTables = append(tr.weakTables, t)
	}
}

func (tr *tracer) scanThread(t *Thread) {
	tr.totalBytes += frameBytes
	if t.worker != nil {
		tr.totalBytes += goroutineBytes
	}
	tr.visit(t.body)
	tr.visitTable(t.environment)
	tr.visitHostData(t.HostData)
	if t.failure != nil {
		tr.visit(t.failure.Value)
	}
	tr.totalBytes += t.top.depth * frameBytes
	if !tr.isConservative {
		t.dropStaleValues()
	}
	for f := t.base.next; f != nil; f = f.next {
		if f.function != nil {
			tr.visit(f.function.value())
		}
		tr.totalBytes += cap(f.text)
		for _, values := range [...][]Value{f.registers, f.varargs, f.result[:], f.resultBuffer} {
			tr.visitAll(values)
		}
	}
}

// dropStaleValues removes what finished calls have left in the frames of t.
func (t *Thread) dropStaleValues() {
	t.top.next = nil
	for f := t.top; f.caller != nil; f = f.caller {
		f.result[0], f.results, f.resultBuffer = Value{}, nil, nil
		prototype, liveCount := f.function.prototype, f.argumentCount
		if prototype != nil {
			liveCount = prototype.registerCount
		}
		clear(f.registers[liveCount:])
		if prototype == nil || !prototype.isVariadic {
			f.varargs = nil
		}
		clear(f.varargs[len(f.varargs):cap(f.varargs)])
	}
}

func (tr *tracer) clearDeadEntries(t *Table) {
	for i, value := range t.array {
		if tr.isDead(value) {
			t.array[i] = Value{}
		}
	}
	for i := range t.entries[:t.entryCount] {
		if e := &t.entries[i]; tr.isDead(e.key) {
			e.key, e.value = Value{bits: uint64(typeCell)}, Value{} // This key equals no other.
		} else if tr.isDead(e.value) {
			e.value = Value{}
		}
	}
}
