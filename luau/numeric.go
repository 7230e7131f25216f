package luau

import (
	"maps"
	"slices"
)

// Most calls to math and bit32 pass only numbers. A call site applies such a function directly, without a Frame.

// numericFunction computes a number from one or two numbers.
type numericFunction struct {
	unary  func(x float64) float64
	binary func(a, b float64) float64
	// isReduction means that the function takes any number of arguments, and applies binary to them from the left.
	isReduction bool
}

// addNumericFunctions adds functions to library. A reduction must already be there, as a GoFunction for the other cases.
func addNumericFunctions(library *Table, functions map[string]numericFunction) *Table {
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		numeric := functions[name]
		if !numeric.isReduction {
			library.Set(internName(name), NewFunction(name, numeric.call))
		}
		library.GetField(name).asFunction().native.numeric = numeric
	}
	return library
}

func (n *numericFunction) call(f *Frame) []Value {
	if n.unary != nil {
		return f.returnNumber(n.unary(f.CheckNumber(1)))
	}
	return f.returnNumber(n.binary(f.CheckNumber(1), f.CheckNumber(2)))
}

// reduceArguments combines result with each argument in turn.
func (f *Frame) reduceArguments(result float64, combine func(a, b float64) float64) float64 {
	for i := range f.argumentCount {
		result = combine(result, f.CheckNumber(i+1))
	}
	return result
}
