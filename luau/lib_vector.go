package luau

import (
	"math"
	"unsafe"
)

// The conversions to float32 in this file forbid fused multiply-adds, which round differently on some processors.

func newVectorLibrary() *Table {
	return newLibrary(map[string]GoFunction{
		"abs":       wrapComponentwise(math.Abs),
		"angle":     vectorAngle,
		"ceil":      wrapComponentwise(math.Ceil),
		"clamp":     vectorClamp,
		"create":    vectorCreate,
		"cross":     func(f *Frame) []Value { return f.returnVector(computeCross(f.checkVector(1), f.checkVector(2))) },
		"dot":       func(f *Frame) []Value { return f.returnNumber(float64(computeDot(f.checkVector(1), f.checkVector(2)))) },
		"floor":     wrapComponentwise(math.Floor),
		"lerp":      vectorLerp,
		"magnitude": func(f *Frame) []Value { return f.returnNumber(float64(computeMagnitude(f.checkVector(1)))) },
		"max":       func(f *Frame) []Value { return f.reduceVectors(getMaximum) },
		"min":       func(f *Frame) []Value { return f.reduceVectors(getMinimum) },
		"normalize": vectorNormalize,
		"sign":      wrapComponentwise(getSign),
	}, map[string]Value{"one": Vector{1, 1, 1}.Value(), "zero": Vector{}.Value()})
}

func (f *Frame) checkVector(position int) Vector {
	return *(*Vector)(f.CheckType(position, TypeVector).pointer)
}

// vectorBatchSize is the number of vectors in one Go allocation, which otherwise takes most of the time of their arithmetic.
const vectorBatchSize = 8

// newVectorOf rounds its arguments to single precision.
func (f *Frame) newVectorOf(x, y, z float64) Value {
	f.ChargeMemory(smallBytes)
	vm := f.vm
	index := vm.vectorCount % vectorBatchSize
	if vm.vectorCount++; index == 0 {
		vm.vectorBatch = new([vectorBatchSize]Vector)
	}
	v := &vm.vectorBatch[index]
	v[0], v[1], v[2] = float32(x), float32(y), float32(z)
	return Value{unsafe.Pointer(v), uint64(TypeVector)}
}

func (f *Frame) returnVector(v Vector) []Value {
	return f.returnValue(f.newVectorOf(float64(v[0]), float64(v[1]), float64(v[2])))
}

// indexVector returns object.x, object.y or object.z, in either case, if object is a vector.
func indexVector(object, key Value) (component Value, ok bool) {
	if name, _ := key.AsString(); object.isObject(TypeVector) && len(name) == 1 {
		if v, axis := (*Vector)(object.pointer), int(name[0]|0x20)-'x'; axis >= 0 && axis < len(v) {
			return Number(float64(v[axis])), true
		}
	}
	return Value{}, false
}

func combineVectors(a, b Vector, apply func(a, b float64) float64) (result Vector) {
	for axis := range result {
		result[axis] = float32(apply(float64(a[axis]), float64(b[axis])))
	}
	return result
}

func computeDot(a, b Vector) float32 {
	return float32(a[0]*b[0]) + float32(a[1]*b[1]) + float32(a[2]*b[2])
}

func computeCross(a, b Vector) Vector {
	return Vector{
		float32(a[1]*b[2]) - float32(a[2]*b[1]),
		float32(a[2]*b[0]) - float32(a[0]*b[2]),
		float32(a[0]*b[1]) - float32(a[1]*b[0]),
	}
}

func computeMagnitude(v Vector) float32 { return float32(math.Sqrt(float64(computeDot(v, v)))) }

func wrapComponentwise(apply func(float64) float64) GoFunction {
	return func(f *Frame) []Value {
		v := f.checkVector(1)
		return f.returnVector(combineVectors(v, v, func(x, _ float64) float64 { return apply(x) }))
	}
}

func (f *Frame) reduceVectors(apply func(a, b float64) float64) []Value {
	result := f.checkVector(1)
	for position := 2; position <= f.argumentCount; position++ {
		result = combineVectors(result, f.checkVector(position), apply)
	}
	return f.returnVector(result)
}

func vectorCreate(f *Frame) []Value {
	return f.returnValue(f.newVectorOf(f.CheckNumber(1), f.CheckNumber(2), f.OptionalNumber(3, 0)))
}

func vectorNormalize(f *Frame) []Value {
	v := f.checkVector(1)
	scale := 1 / computeMagnitude(v)
	return f.returnVector(Vector{v[0] * scale, v[1] * scale, v[2] * scale})
}

func vectorAngle(f *Frame) []Value {
	a, b := f.checkVector(1), f.checkVector(2)
	normal := computeCross(a, b)
	angle := math.Atan2(math.Sqrt(float64(computeDot(normal, normal))), float64(computeDot(a, b)))
	if !f.Argument(3).IsNil() && computeDot(normal, f.checkVector(3)) < 0 {
		angle = -angle
	}
	return f.returnNumber(angle)
}

func vectorClamp(f *Frame) []Value {
	v, low, high := f.checkVector(1), f.checkVector(2), f.checkVector(3)
	for axis, name := range [...]string{"x", "y", "z"} {
		if !(low[axis] <= high[axis]) {
			panic(f.ArgumentError(3, "max."+name+" must be greater than or equal to min."+name))
		}
	}
	return f.returnVector(combineVectors(combineVectors(v, low, getMaximum), high, getMinimum))
}

func vectorLerp(f *Frame) []Value {
	a, b, t := f.checkVector(1), f.checkVector(2), float32(f.CheckNumber(3))
	return f.returnVector(Vector{lerp(a[0], b[0], t), lerp(a[1], b[1], t), lerp(a[2], b[2], t)})
}
