package luau

import (
	"hash/maphash"
	"math"
	"unique"
	"unsafe"
)

// Type is the type of a Value.
type Type uint8

// The types of Luau.
const (
	TypeNil Type = iota
	TypeBoolean
	TypeNumber
	TypeString
	TypeVector
	TypeTable
	TypeFunction
	TypeUserdata
	TypeThread
	TypeBuffer
	typeCell // A variable that closures share. It appears only in registers and upvalues.
)

var typeNames = [...]string{"nil", "boolean", "number", "string", "vector", "table", "function", "userdata", "thread", "buffer", "cell"}

// String returns the name that Luau's type function gives.
func (t Type) String() string { return typeNames[t] }

// Value is a Luau value. The zero Value is nil. Compare values with RawEqual, because == compares representations.
//
// A Value is two words, and making one from a number or a Go string allocates nothing:
//
//	         pointer      bits
//	nil      nil          0
//	false    nil          TypeBoolean
//	true     &trueTag     TypeBoolean
//	number   &numberTag   the float64
//	string   its bytes    length<<32 | hash<<4 | TypeString; hash is 0 if length > maxShortString
//	others   the object   its Type
type Value struct {
	pointer unsafe.Pointer
	bits    uint64
}

const (
	typeBits       = 4
	typeMask       = 1<<typeBits - 1
	maxShortString = 64
)

var (
	numberTag, trueTag, emptyStringTag, multipleTag byte

	// hashSeed differs in each process. Iteration order does not depend on it.
	hashSeed = maphash.MakeSeed()
)

// Nil is the Luau nil.
var Nil Value

// multipleValues is the result of a call or `...` that has any other number of values than one. They are in Frame.results.
// No script sees it, and the tracer takes it for a boolean.
func multipleValues() Value { return Value{unsafe.Pointer(&multipleTag), uint64(TypeBoolean)} }

func (v Value) isMultiple() bool { return v.pointer == unsafe.Pointer(&multipleTag) }

// Boolean returns b as a Value.
func Boolean(b bool) Value {
	if b {
		return Value{unsafe.Pointer(&trueTag), uint64(TypeBoolean)}
	}
	return Value{nil, uint64(TypeBoolean)}
}

// Number returns n as a Value.
func Number(n float64) Value { return Value{unsafe.Pointer(&numberTag), math.Float64bits(n)} }

// Integer returns n as a number Value.
func Integer(n int) Value { return Number(float64(n)) }

// String returns s, which must be shorter than 4 GiB, as a Value.
func String(s string) Value {
	v := Value{unsafe.Pointer(unsafe.StringData(s)), uint64(len(s))<<32 | uint64(TypeString)}
	if s == "" {
		v.pointer = unsafe.Pointer(&emptyStringTag)
	} else if len(s) <= maxShortString {
		v.bits |= uint64(uint32(maphash.String(hashSeed, s)) &^ typeMask)
	}
	return v
}

// internedNames keeps the canonical copies of the strings that internName has returned.
var internedNames []unique.Handle[string]

// internName returns name with the same pointer that every Chunk uses for it, so table lookups compare no bytes.
// It is for package initialization only.
func internName(name string) Value {
	handle := unique.Make(name)
	internedNames = append(internedNames, handle)
	return String(handle.Value())
}

// Type returns the type of v.
func (v Value) Type() Type {
	if v.isNumber() {
		return TypeNumber
	}
	return Type(v.bits & typeMask)
}

// TypeName returns what Luau's typeof gives: the type name of a userdata, or the name of v's Type.
func (v Value) TypeName() string {
	if userdata := v.AsUserdata(); userdata != nil {
		return userdata.typeName
	}
	return v.Type().String()
}

// IsNil reports whether v is nil.
func (v Value) IsNil() bool { return v.pointer == nil && v.bits == 0 }

// IsTruthy reports whether v is neither nil nor false.
func (v Value) IsTruthy() bool { return v.pointer != nil }

func (v Value) isNumber() bool { return v.pointer == unsafe.Pointer(&numberTag) }
func (v Value) isString() bool { return v.bits&typeMask == uint64(TypeString) && !v.isNumber() }

// isObject reports whether v has type t, which must be TypeVector or later.
func (v Value) isObject(t Type) bool { return v.bits == uint64(t) && !v.isNumber() }

// These accessors require that v has the corresponding type.

func (v Value) number() float64 { return math.Float64frombits(v.bits) }
func (v Value) text() string    { return unsafe.String((*byte)(v.pointer), v.bits>>32) }
func (v Value) table() *Table   { return (*Table)(v.pointer) }
func (v Value) cell() *cell     { return (*cell)(v.pointer) }

// AsNumber returns v if it is a number.
func (v Value) AsNumber() (n float64, ok bool) {
	if !v.isNumber() {
		return 0, false
	}
	return v.number(), true
}

// AsString returns v if it is a string.
func (v Value) AsString() (s string, ok bool) {
	if !v.isString() {
		return "", false
	}
	return v.text(), true
}

// AsVector returns v if it is a vector.
func (v Value) AsVector() (vector Vector, ok bool) {
	if !v.isObject(TypeVector) {
		return Vector{}, false
	}
	return *(*Vector)(v.pointer), true
}

// AsTable returns v if it is a table, or else nil.
func (v Value) AsTable() *Table { return (*Table)(v.getPointer(TypeTable)) }

// AsUserdata returns v if it is a userdata, or else nil.
func (v Value) AsUserdata() *Userdata { return (*Userdata)(v.getPointer(TypeUserdata)) }

// AsThread returns v if it is a thread, or else nil.
func (v Value) AsThread() *Thread { return (*Thread)(v.getPointer(TypeThread)) }

// AsBuffer returns v if it is a buffer, or else nil.
func (v Value) AsBuffer() *Buffer { return (*Buffer)(v.getPointer(TypeBuffer)) }

func (v Value) asFunction() *function { return (*function)(v.getPointer(TypeFunction)) }

func (v Value) getPointer(t Type) unsafe.Pointer {
	if v.isObject(t) {
		return v.pointer
	}
	return nil
}

// RawEqual reports whether a and b are equal, without calling __eq.
func RawEqual(a, b Value) bool {
	switch {
	case a.isNumber() || b.isNumber():
		return a.pointer == b.pointer && a.number() == b.number()
	case a.bits != b.bits:
		return false
	case a.isString():
		return a.text() == b.text()
	case a.isObject(TypeVector):
		return *(*Vector)(a.pointer) == *(*Vector)(b.pointer)
	}
	return a.pointer == b.pointer
}

// store is *v = value, except that it skips an unchanged pointer. Replacing one number with another then needs no write barrier.
func (v *Value) store(value Value) {
	if v.bits = value.bits; v.pointer != value.pointer {
		v.pointer = value.pointer
	}
}

// setNumber replaces v, which must be a number, with n.
func (v *Value) setNumber(n float64) { v.bits = math.Float64bits(n) }

// getOrNil returns values[index], or nil past the end.
func getOrNil(values []Value, index int) Value {
	if index < len(values) {
		return values[index]
	}
	return Value{}
}
