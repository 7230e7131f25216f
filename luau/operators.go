package luau

import "math"

// arithmeticOperator is an operator on numbers and vectors.
type arithmeticOperator struct {
	name       string
	metamethod Value
	apply      func(a, b float64) float64
	// An operator that allowsVectors applies to each component. If it also allowsScalar, one operand may be a number.
	allowsVectors, allowsScalar bool
}

var (
	addition       = &arithmeticOperator{"add", internName("__add"), func(a, b float64) float64 { return a + b }, true, false}
	subtraction    = &arithmeticOperator{"sub", internName("__sub"), func(a, b float64) float64 { return a - b }, true, false}
	multiplication = &arithmeticOperator{"mul", internName("__mul"), func(a, b float64) float64 { return a * b }, true, true}
)

var arithmeticOperators = map[string]*arithmeticOperator{
	"+":  addition,
	"-":  subtraction,
	"*":  multiplication,
	"/":  {"div", internName("__div"), func(a, b float64) float64 { return a / b }, true, true},
	"//": {"idiv", internName("__idiv"), func(a, b float64) float64 { return math.Floor(a / b) }, true, true},
	"%":  {"mod", internName("__mod"), modulo, false, false},
	"^":  {"pow", internName("__pow"), power, false, false},
}

// negation receives its operand twice.
var negation = &arithmeticOperator{"unm", internName("__unm"), func(a, _ float64) float64 { return -a }, true, false}

// modulo has the sign of b. The conversion forbids a fused multiply-add, which would round differently on some processors.
func modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// applyArithmetic handles any operands. Compiled code handles two numbers itself.
func (f *Frame) applyArithmetic(operator *arithmeticOperator, a, b Value, line int32) Value {
	if f.line = line; a.isObject(TypeVector) || b.isObject(TypeVector) {
		if result := f.applyToVectors(operator, a, b); result.IsTruthy() {
			return result
		}
	} else if x, isNumber := f.toNumber(a); isNumber {
		if y, isNumber := f.toNumber(b); isNumber {
			return Number(operator.apply(x, y))
		}
	}
	if handler := getBinaryMetamethod(a, b, operator.metamethod); !handler.IsNil() {
		return f.callMetamethod(handler, a, b)
	}
	if a.TypeName() == b.TypeName() {
		panic(f.operationError("attempt to perform arithmetic (%s) on %s", operator.name, a.TypeName()))
	}
	panic(f.operationError("attempt to perform arithmetic (%s) on %s and %s", operator.name, a.TypeName(), b.TypeName()))
}

// applyToVectors returns nil unless operator applies to a and b, of which at least one is a vector.
// It keeps the components in variables, because Go passes a Vector through memory.
func (f *Frame) applyToVectors(operator *arithmeticOperator, a, b Value) Value {
	x, y, z, isValidA := f.toComponents(a, operator.allowsScalar)
	u, v, w, isValidB := f.toComponents(b, operator.allowsScalar)
	if !isValidA || !isValidB || !operator.allowsVectors {
		return Nil
	}
	switch operator {
	case addition:
		return f.newVectorOf(x+u, y+v, z+w)
	case subtraction:
		return f.newVectorOf(x-u, y-v, z-w)
	case multiplication:
		return f.newVectorOf(x*u, y*v, z*w)
	}
	return f.newVectorOf(operator.apply(x, u), operator.apply(y, v), operator.apply(z, w))
}

// toComponents returns the components of a vector or, if allowsScalar, a number three times.
func (f *Frame) toComponents(v Value, allowsScalar bool) (x, y, z float64, ok bool) {
	if v.isObject(TypeVector) {
		vector := (*Vector)(v.pointer)
		return float64(vector[0]), float64(vector[1]), float64(vector[2]), true
	}
	n, isNumber := f.toNumber(v)
	n = float64(float32(n))
	return n, n, n, isNumber && allowsScalar
}

func getBinaryMetamethod(a, b, name Value) Value {
	if handler := getMetamethod(a, name); !handler.IsNil() {
		return handler
	}
	return getMetamethod(b, name)
}

// getComparisonMetamethod returns nil unless a and b have the same metamethod.
func getComparisonMetamethod(a, b, name Value) Value {
	if handler := getMetamethod(a, name); !handler.IsNil() && RawEqual(handler, getMetamethod(b, name)) {
		return handler
	}
	return Value{}
}

// compareRepresentations returns a == b if that needs neither a metamethod nor the contents of a string or a vector.
func compareRepresentations(a, b Value) (isEqual, isDecided bool) {
	switch {
	case a.isNumber():
		return b.isNumber() && a.number() == b.number(), true
	case a.bits != b.bits:
		return false, true
	}
	return true, a.pointer == b.pointer && Type(a.bits&typeMask) <= TypeString
}

// isEqual returns a == b. Luau calls __eq even if a and b are the same object.
func (f *Frame) isEqual(a, b Value) bool {
	if a.bits == b.bits {
		if a.isObject(TypeTable) || a.isObject(TypeUserdata) {
			if handler := getComparisonMetamethod(a, b, keyEq); !handler.IsNil() {
				return f.callMetamethod(handler, a, b).IsTruthy()
			}
		}
		f.chargeString(a)
	}
	return RawEqual(a, b)
}

// isLess returns a < b, or a <= b if orEqual.
func (f *Frame) isLess(a, b Value, orEqual bool) bool {
	switch {
	case a.isNumber() && b.isNumber():
		return a.number() < b.number() || orEqual && a.number() == b.number()
	case a.isString() && b.isString():
		f.chargeScan(min(len(a.text()), len(b.text())))
		return a.text() < b.text() || orEqual && a.text() == b.text()
	}
	if a.Type() == b.Type() {
		if handler := getComparisonMetamethod(a, b, keyLe); orEqual && !handler.IsNil() {
			return f.callMetamethod(handler, a, b).IsTruthy()
		}
		if handler := getComparisonMetamethod(a, b, keyLt); !handler.IsNil() {
			if orEqual {
				return !f.callMetamethod(handler, b, a).IsTruthy()
			}
			return f.callMetamethod(handler, a, b).IsTruthy()
		}
	}
	if isUnordered := f.vm.options.IsUnordered; isUnordered != nil && (isUnordered(a) || isUnordered(b)) {
		return false
	}
	operator := "<"
	if orEqual {
		operator = "<="
	}
	panic(f.operationError("attempt to compare %s %s %s", a.TypeName(), operator, b.TypeName()))
}

// getLength returns #v, where v is not a string.
func (f *Frame) getLength(v Value) Value {
	if handler := getMetamethod(v, keyLen); !handler.IsNil() {
		length := f.callMetamethod(handler, v, Value{})
		if !length.isNumber() {
			panic(f.operationError("'__len' must return a number"))
		}
		return length
	}
	if table := v.AsTable(); table != nil {
		return Integer(table.Length())
	}
	panic(f.operationError("attempt to get length of a %s value", v.TypeName()))
}

func isConcatenable(v Value) bool { return v.isNumber() || v.isString() }

// concatenate returns parts[0] .. parts[1] .. and so on, which associates to the right. It overwrites parts.
func (f *Frame) concatenate(parts []Value) Value {
	for len(parts) > 1 {
		first := len(parts) - 2
		if a, b := parts[first], parts[first+1]; isConcatenable(a) && isConcatenable(b) {
			for first > 0 && isConcatenable(parts[first-1]) {
				first--
			}
			parts[first] = f.joinText(parts[first:])
		} else if handler := getBinaryMetamethod(a, b, keyConcat); !handler.IsNil() {
			parts[first] = f.callMetamethod(handler, a, b)
		} else {
			panic(f.operationError("attempt to concatenate %s with %s", a.TypeName(), b.TypeName()))
		}
		parts = parts[:first+1]
	}
	return parts[0]
}

// joinText concatenates strings and numbers.
func (f *Frame) joinText(parts []Value) Value {
	byteCount := 0
	for _, part := range parts {
		if part.isNumber() {
			byteCount += maxNumberTextBytes
		} else {
			byteCount += len(part.text())
		}
	}
	f.startText()
	f.reserveText(byteCount)
	for _, part := range parts {
		f.writeValue(part)
	}
	return f.finishText()
}
