package datatype

import (
	"math"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

// vector is the arithmetic of Vector3, Vector2 and Color3. A Vector3 is Luau's own vector type, as on Roblox.
type vector [3]float64

// vector2 has 0 as its third component.
type vector2 vector

func (v vector) combine(other vector, apply func(a, b float64) float64) vector {
	return vector{apply(v[0], other[0]), apply(v[1], other[1]), apply(v[2], other[2])}
}

func (v vector) add(other vector) vector {
	return v.combine(other, func(a, b float64) float64 { return a + b })
}
func (v vector) scale(factor float64) vector {
	return vector{v[0] * factor, v[1] * factor, v[2] * factor}
}
func (v vector) subtract(other vector) vector { return v.add(other.scale(-1)) }
func (v vector) dot(other vector) float64     { return v[0]*other[0] + v[1]*other[1] + v[2]*other[2] }
func (v vector) getMagnitude() float64        { return math.Sqrt(v.dot(v)) }
func (v vector) normalize() vector            { return v.scale(1 / v.getMagnitude()) }

func (v vector) interpolate(goal vector, alpha float64) vector {
	return v.add(goal.subtract(v).scale(alpha))
}

func (v vector) cross(other vector) vector {
	return vector{v[1]*other[2] - v[2]*other[1], v[2]*other[0] - v[0]*other[2], v[0]*other[1] - v[1]*other[0]}
}

func newVector3(f *luau.Frame, v vector) luau.Value {
	f.ChargeMemory(24)
	return luau.Vector{float32(v[0]), float32(v[1]), float32(v[2])}.Value()
}

func returnVector3(f *luau.Frame, v vector) []luau.Value { return f.Return(newVector3(f, v)) }

func checkVector3(f *luau.Frame, position int) vector {
	v, ok := f.Argument(position).AsVector()
	if !ok {
		panic(f.TypeError(position, "Vector3"))
	}
	return vector{float64(v[0]), float64(v[1]), float64(v[2])}
}

func readComponents(f *luau.Frame) vector {
	return vector{f.OptionalNumber(1, 0), f.OptionalNumber(2, 0), f.OptionalNumber(3, 0)}
}

// newVectorMethods returns the methods that Vector2 and Vector3 have in common.
func newVectorMethods(check func(*luau.Frame, int) vector, wrap func(*luau.Frame, vector) luau.Value) map[string]luau.GoFunction {
	newUnary := func(apply func(float64) float64) luau.GoFunction {
		return func(f *luau.Frame) []luau.Value {
			return f.Return(wrap(f, check(f, 1).combine(vector{}, func(a, _ float64) float64 { return apply(a) })))
		}
	}
	return map[string]luau.GoFunction{
		"Abs": newUnary(math.Abs), "Ceil": newUnary(math.Ceil), "Floor": newUnary(math.Floor),
		"Dot": func(f *luau.Frame) []luau.Value { return returnNumber(f, check(f, 1).dot(check(f, 2))) },
		"Max": func(f *luau.Frame) []luau.Value { return f.Return(wrap(f, check(f, 1).combine(check(f, 2), math.Max))) },
		"Min": func(f *luau.Frame) []luau.Value { return f.Return(wrap(f, check(f, 1).combine(check(f, 2), math.Min))) },
		"Lerp": func(f *luau.Frame) []luau.Value {
			return f.Return(wrap(f, check(f, 1).interpolate(check(f, 2), f.CheckNumber(3))))
		},
		"Angle": func(f *luau.Frame) []luau.Value {
			return returnNumber(f, math.Atan2(check(f, 1).cross(check(f, 2)).getMagnitude(), check(f, 1).dot(check(f, 2))))
		},
		"FuzzyEq": func(f *luau.Frame) []luau.Value {
			return f.Return(luau.Boolean(check(f, 1).subtract(check(f, 2)).getMagnitude() <= f.OptionalNumber(3, 1e-5)))
		},
	}
}

func newVector3Constant(v vector) func(*luau.Frame) luau.Value {
	return func(f *luau.Frame) luau.Value { return newVector3(f, v) }
}

var vector3Library = library{
	name:      "Vector3",
	functions: map[string]luau.GoFunction{"new": func(f *luau.Frame) []luau.Value { return returnVector3(f, readComponents(f)) }},
	constants: map[string]func(*luau.Frame) luau.Value{
		"zero": newVector3Constant(vector{}), "one": newVector3Constant(vector{1, 1, 1}),
		"xAxis": newVector3Constant(vector{1, 0, 0}), "yAxis": newVector3Constant(vector{0, 1, 0}), "zAxis": newVector3Constant(vector{0, 0, 1}),
	},
}

var vector3Methods = func() *luau.Table {
	methods := newVectorMethods(checkVector3, newVector3)
	methods["Cross"] = func(f *luau.Frame) []luau.Value {
		return returnVector3(f, checkVector3(f, 1).cross(checkVector3(f, 2)))
	}
	return binding.NewLibrary(methods).Share()
}()

// IndexVector is the luau.Options.IndexVector that gives vectors the members of Vector3.
var IndexVector = luau.NewFunction("__index", func(f *luau.Frame) []luau.Value {
	return f.Return(getVectorMember(f, checkVector3(f, 1), f.CheckString(2), vector3Methods, newVector3))
})

func getVectorMember(f *luau.Frame, v vector, name string, methods *luau.Table, wrap func(*luau.Frame, vector) luau.Value) luau.Value {
	switch name {
	case "X", "x":
		return luau.Number(v[0])
	case "Y", "y":
		return luau.Number(v[1])
	case "Magnitude", "magnitude":
		return luau.Number(v.getMagnitude())
	case "Unit", "unit":
		return wrap(f, v.normalize())
	}
	if method := methods.GetField(name); !method.IsNil() {
		return method
	}
	panic(f.Errorf("%s is not a valid member of a vector", name))
}

var vector2Class = binding.NewClass[vector2]("Vector2", "Vector2")

func newVector2(f *luau.Frame, v vector) luau.Value { return vector2Class.New(f, vector2{v[0], v[1]}) }

func checkVector2(f *luau.Frame, position int) vector { return vector(vector2Class.Check(f, position)) }

var vector2Library = library{
	name:      "Vector2",
	functions: map[string]luau.GoFunction{"new": func(f *luau.Frame) []luau.Value { return f.Return(newVector2(f, readComponents(f))) }},
	constants: map[string]func(*luau.Frame) luau.Value{
		"zero": newConstant(vector2Class, vector2{}), "one": newConstant(vector2Class, vector2{1, 1}),
		"xAxis": newConstant(vector2Class, vector2{1, 0}), "yAxis": newConstant(vector2Class, vector2{0, 1}),
	},
}

// newVector2Operator returns a metamethod, either operand of which may be a number.
func newVector2Operator(apply func(a, b float64) float64) luau.GoFunction {
	getOperand := func(f *luau.Frame, position int) vector {
		if number, ok := f.Argument(position).AsNumber(); ok {
			return vector{number, number}
		}
		return checkVector2(f, position)
	}
	return func(f *luau.Frame) []luau.Value {
		return f.Return(newVector2(f, getOperand(f, 1).combine(getOperand(f, 2), apply)))
	}
}

func init() {
	functions := newVectorMethods(checkVector2, newVector2)
	functions["Cross"] = func(f *luau.Frame) []luau.Value {
		return returnNumber(f, checkVector2(f, 1).cross(checkVector2(f, 2))[2])
	}
	methods := binding.NewLibrary(functions).Share()
	vector2Class.Define(binding.Members[vector2]{
		GetOther: func(f *luau.Frame, v vector2, name string) luau.Value {
			return getVectorMember(f, vector(v), name, methods, newVector2)
		},
		Metamethods: map[string]luau.GoFunction{
			"__add": newVector2Operator(func(a, b float64) float64 { return a + b }),
			"__sub": newVector2Operator(func(a, b float64) float64 { return a - b }),
			"__mul": newVector2Operator(func(a, b float64) float64 { return a * b }),
			"__div": newVector2Operator(func(a, b float64) float64 { return a / b }),
			"__unm": newVector2Operator(func(a, _ float64) float64 { return -a }),
			"__eq":  newEquality(vector2Class),
			"__tostring": func(f *luau.Frame) []luau.Value {
				return returnJoined(f, ", ", checkVector2(f, 1)[0], checkVector2(f, 1)[1])
			},
		},
	})
}
