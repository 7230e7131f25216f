package luau

import "unsafe"

// Frame is one active call. A GoFunction receives its own Frame.
//
// Each thread has a chain of frames, one for each depth, that later calls reuse. A call therefore allocates nothing.
// The slices that calls return point into these frames, and are valid only until the next call on the same thread.
type Frame struct {
	// segments has the first elements of registers, and of the upvalues and constants of a Luau function. See address.
	segments [segmentCount]unsafe.Pointer
	// registers holds the variables and temporaries of a Luau function, or the arguments of a Go function.
	registers []Value
	function  *function // nil in a thread's base frame.
	vm        *VM
	next      *Frame
	depth     int
	position
	result [1]Value

	argumentCount int
	results       []Value // The values that multipleValues stands for.
	resultBuffer  []Value
	varargs       []Value
	text          []byte // The string under construction. See text_builder.go.
	caller        *Frame
	thread        *Thread
}

// position says where a Luau function is.
type position struct {
	line int32 // The line of the last operation that could call or raise an error.
	// resumeNumber is 1 plus the index in prototype.resumePoints of the last call that could yield, or 0 if that is not one.
	resumeNumber int32
}

// VM returns the VM that f runs in.
func (f *Frame) VM() *VM { return f.vm }

// Thread returns the thread that f runs in.
func (f *Frame) Thread() *Thread { return f.thread }

// Return returns values in a buffer of f, so that a GoFunction can return them without allocating.
func (f *Frame) Return(values ...Value) []Value {
	if len(values) == 1 {
		return f.returnValue(values[0])
	}
	if len(values) == 0 {
		return nil
	}
	return f.joinResults(values, nil)
}

func (f *Frame) returnValue(v Value) []Value {
	f.result[0].store(v)
	return f.result[:]
}

func (f *Frame) returnNumber(n float64) []Value { return f.returnValue(Number(n)) }
func (f *Frame) returnInt(n int) []Value        { return f.returnValue(Integer(n)) }
func (f *Frame) returnBool(b bool) []Value      { return f.returnValue(Boolean(b)) }

// reserveResults returns the result buffer of f with the length count.
func (f *Frame) reserveResults(count int) []Value {
	if count > len(f.resultBuffer) {
		f.ChargeMemory(count * valueBytes)
		f.resultBuffer = make([]Value, count)
	}
	f.vm.stepsLeft -= count / 4
	return f.resultBuffer[:count]
}

// joinResults returns first and rest in the result buffer of f.
func (f *Frame) joinResults(first, rest []Value) []Value {
	results := f.reserveResults(len(first) + len(rest))
	if len(rest) > 0 {
		copy(results[len(first):], rest)
	}
	for i, v := range first {
		results[i].store(v)
	}
	return results
}
