package luau

import "unsafe"

// header is the first field of each type that has identity: Table, function, Userdata, Thread, Buffer and cell.
type header struct {
	mark uint32 // The number of the last trace that reached the object, or sharedMark.
	id   uint32 // The address that tostring shows. It is assigned on first use, so that output is reproducible.
}

// sharedMark marks an immutable object that several VMs may use. No VM writes to it or traces it.
const sharedMark = ^uint32(0)

// getHeader returns the header of v, or nil if v has no identity.
func (v Value) getHeader() *header {
	if v.Type() < TypeTable {
		return nil
	}
	return (*header)(v.pointer)
}

// GoFunction is a function written in Go. It reads its arguments from f, and returns f.Return(results...) or nil.
// It must not keep f after it returns.
type GoFunction func(f *Frame) []Value

// function is a Luau closure, which has a prototype, or a Go function.
type function struct {
	header
	prototype   *prototype
	upvalues    []Value
	environment *Table
	native      *nativeFunction
}

type nativeFunction struct {
	name    string
	call    GoFunction
	numeric numericFunction // Its functions, if set, are equivalent to call for their count of numbers.
}

// allocateClosure allocates a function and a few upvalues as one object.
func allocateClosure(upvalueCount int) *function {
	switch upvalueCount {
	case 1, 2:
		combined := new(struct {
			function function
			upvalues [2]Value
		})
		combined.function.upvalues = combined.upvalues[:upvalueCount]
		return &combined.function
	case 3, 4:
		combined := new(struct {
			function function
			upvalues [4]Value
		})
		combined.function.upvalues = combined.upvalues[:upvalueCount]
		return &combined.function
	}
	return &function{upvalues: make([]Value, upvalueCount)}
}

func (fn *function) value() Value { return Value{unsafe.Pointer(fn), uint64(TypeFunction)} }

// NewFunction returns call as a Luau function. name appears in argument errors and stack traces.
// captured lists the values that call refers to. If there are none, VMs can share the function.
func NewFunction(name string, call GoFunction, captured ...Value) Value {
	fn := &function{native: &nativeFunction{name: name, call: call}, upvalues: captured}
	if len(captured) == 0 {
		fn.mark = sharedMark
	}
	return fn.value()
}

// cell holds a local variable that a closure captures and that is assigned after its declaration.
// Closures copy any other variable.
type cell struct {
	header
	value Value
}

// Userdata is an object of the host.
type Userdata struct {
	header
	// Data belongs to the host. If it holds Luau values, it must implement Referrer.
	Data      any
	typeName  string
	metatable *Table
}

// Referrer is host data that holds Luau values.
type Referrer interface {
	// VisitValues calls visit for each value. It must not run Luau code.
	VisitValues(visit func(Value))
}

// NewUserdata returns a userdata for which typeof gives typeName. metatable may be nil.
func NewUserdata(typeName string, metatable *Table, data any) *Userdata {
	return &Userdata{Data: data, typeName: typeName, metatable: metatable}
}

// Value returns u as a Value.
func (u *Userdata) Value() Value { return Value{unsafe.Pointer(u), uint64(TypeUserdata)} }

// Buffer is a mutable block of memory of fixed size.
type Buffer struct {
	header
	Bytes []byte
}

// Value returns b as a Value.
func (b *Buffer) Value() Value { return Value{unsafe.Pointer(b), uint64(TypeBuffer)} }

// Vector is an immutable value with the components x, y and z.
type Vector [3]float32

// Value returns v as a Value.
func (v Vector) Value() Value { return Value{unsafe.Pointer(&v), uint64(TypeVector)} }
