package luau

import (
	"maps"
	"slices"
)

// All VMs share the libraries, so a new VM costs only its copy of standardGlobals.
var standardGlobals, stringLibrary, stringMetatable *Table

// These tables cannot have initializers, because the library functions refer to them.
func init() {
	standardGlobals = newBaseLibrary()
	for _, library := range []struct {
		name  string
		table *Table
	}{
		{"bit32", newBit32Library()},
		{"buffer", newBufferLibrary()},
		{"coroutine", newCoroutineLibrary()},
		{"debug", newDebugLibrary()},
		{"math", newMathLibrary()},
		{"os", newOSLibrary()},
		{"string", newStringLibrary()},
		{"table", newTableLibrary()},
		{"utf8", newUTF8Library()},
		{"vector", newVectorLibrary()},
	} {
		standardGlobals.Set(internName(library.name), library.table.Share().Value())
	}
	stringLibrary, stringMetatable = standardGlobals.GetField("string").table(), NewTable(0, 1)
	stringMetatable.Set(keyIndex, stringLibrary.Value())
	stringMetatable.Share()
}

// newLibrary returns a table of functions, then constants, each sorted by name.
func newLibrary(functions map[string]GoFunction, constants map[string]Value) *Table {
	library := NewTable(0, len(functions)+len(constants))
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		library.Set(internName(name), NewFunction(name, functions[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(constants)) {
		library.Set(internName(name), constants[name])
	}
	return library
}

// newGoClosure is NewFunction for scripts: it charges for the function.
func (f *Frame) newGoClosure(name string, call GoFunction, captured ...Value) Value {
	f.ChargeMemory(2 * objectBytes)
	return NewFunction(name, call, captured...)
}
