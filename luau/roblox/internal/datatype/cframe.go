package datatype

import (
	"math"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

// cframe is a position and the columns of a rotation matrix.
type cframe struct{ position, right, up, back vector }

var (
	cframeClass    = binding.NewClass[cframe]("CFrame", "CFrame")
	identityCFrame = cframe{right: vector{1, 0, 0}, up: vector{0, 1, 0}, back: vector{0, 0, 1}}
)

func (c cframe) rotate(v vector) vector {
	return c.right.scale(v[0]).add(c.up.scale(v[1])).add(c.back.scale(v[2]))
}

func (c cframe) transform(point vector) vector { return c.rotate(point).add(c.position) }

func (c cframe) multiply(other cframe) cframe {
	return cframe{c.transform(other.position), c.rotate(other.right), c.rotate(other.up), c.rotate(other.back)}
}

func (c cframe) moveTo(position vector) cframe { return cframe{position, c.right, c.up, c.back} }

func (c cframe) invert() cframe {
	getRow := func(index int) vector { return vector{c.right[index], c.up[index], c.back[index]} }
	inverse := cframe{right: getRow(0), up: getRow(1), back: getRow(2)}
	return inverse.moveTo(inverse.rotate(c.position).scale(-1))
}

func (c cframe) getComponents() []float64 {
	p, r, u, b := c.position, c.right, c.up, c.back
	return []float64{p[0], p[1], p[2], r[0], u[0], b[0], r[1], u[1], b[1], r[2], u[2], b[2]}
}

// newRotation returns the rotation by angle about a unit axis, by Rodrigues' formula.
func newRotation(axis vector, angle float64) cframe {
	sine, cosine := math.Sincos(angle)
	rotate := func(v vector) vector {
		return v.scale(cosine).add(axis.cross(v).scale(sine)).add(axis.scale(axis.dot(v) * (1 - cosine)))
	}
	return cframe{right: rotate(identityCFrame.right), up: rotate(identityCFrame.up), back: rotate(identityCFrame.back)}
}

// newEulerConstructor returns a constructor that multiplies the rotations about the axes in this order.
func newEulerConstructor(axisOrder ...int) luau.GoFunction {
	return func(f *luau.Frame) []luau.Value {
		result := identityCFrame
		for _, axisIndex := range axisOrder {
			var axis vector
			axis[axisIndex] = 1
			result = result.multiply(newRotation(axis, f.OptionalNumber(axisIndex+1, 0)))
		}
		return cframeClass.Return(f, result)
	}
}

func newLookAtCFrame(f *luau.Frame) []luau.Value {
	position, up := checkVector3(f, 1), identityCFrame.up
	if !f.Argument(3).IsNil() {
		up = checkVector3(f, 3)
	}
	back, right := position.subtract(checkVector3(f, 2)).normalize(), identityCFrame.right
	if side := up.cross(back); side.getMagnitude() > 0 {
		right = side.normalize()
	}
	return cframeClass.Return(f, cframe{position, right, back.cross(right), back})
}

func newCFrame(f *luau.Frame) []luau.Value {
	readVector := func(first, stride int) vector {
		return vector{f.CheckNumber(first), f.CheckNumber(first + stride), f.CheckNumber(first + 2*stride)}
	}
	switch len(f.Arguments()) {
	case 1:
		return cframeClass.Return(f, identityCFrame.moveTo(checkVector3(f, 1)))
	case 2:
		return newLookAtCFrame(f)
	case 0, 3:
		return cframeClass.Return(f, identityCFrame.moveTo(readComponents(f)))
	case 7:
		rotation, imaginary := identityCFrame, readVector(4, 1)
		if magnitude := imaginary.getMagnitude(); magnitude > 0 {
			rotation = newRotation(imaginary.normalize(), 2*math.Atan2(magnitude, f.CheckNumber(7)))
		}
		return cframeClass.Return(f, rotation.moveTo(readComponents(f)))
	default:
		return cframeClass.Return(f, cframe{readComponents(f), readVector(4, 3), readVector(5, 3), readVector(6, 3)})
	}
}

var cframeLibrary = library{
	name: "CFrame",
	functions: map[string]luau.GoFunction{
		"new": newCFrame, "lookAt": newLookAtCFrame,
		"Angles": newEulerConstructor(0, 1, 2), "fromEulerAnglesXYZ": newEulerConstructor(0, 1, 2),
		"fromOrientation": newEulerConstructor(1, 0, 2), "fromEulerAnglesYXZ": newEulerConstructor(1, 0, 2),
		"fromAxisAngle": func(f *luau.Frame) []luau.Value {
			return cframeClass.Return(f, newRotation(checkVector3(f, 1).normalize(), f.CheckNumber(2)))
		},
	},
	constants: map[string]func(*luau.Frame) luau.Value{"identity": newConstant(cframeClass, identityCFrame)},
}

func interpolateCFrame(f *luau.Frame, c cframe) []luau.Value {
	goal, alpha := cframeClass.Check(f, 2), f.CheckNumber(3)
	result, d := c, c.invert().multiply(goal)
	if axis := (vector{d.up[2] - d.back[1], d.back[0] - d.right[2], d.right[1] - d.up[0]}); axis.getMagnitude() > 0 {
		result = c.multiply(newRotation(axis.normalize(), alpha*math.Atan2(axis.getMagnitude(), d.right[0]+d.up[1]+d.back[2]-1)))
	}
	return cframeClass.Return(f, result.moveTo(c.position.interpolate(goal.position, alpha)))
}

func returnNumbers(f *luau.Frame, numbers ...float64) (values []luau.Value) {
	for _, number := range numbers {
		values = append(values, luau.Number(number))
	}
	return f.Return(values...)
}

func getOrientation(f *luau.Frame, c cframe) []luau.Value {
	return returnNumbers(f, math.Asin(min(max(-c.back[1], -1), 1)), math.Atan2(c.back[0], c.back[2]), math.Atan2(c.right[1], c.up[1]))
}

// applyCFrame returns c times the second argument, which is a CFrame or a point.
func applyCFrame(f *luau.Frame, c cframe) []luau.Value {
	if other, ok := cframeClass.Get(f.Argument(2)); ok {
		return cframeClass.Return(f, c.multiply(other))
	}
	return returnVector3(f, c.transform(checkVector3(f, 2)))
}

func init() {
	applyInverse := func(f *luau.Frame, c cframe) []luau.Value { return applyCFrame(f, c.invert()) }
	newTranslation := func(sign float64) luau.GoFunction {
		return func(f *luau.Frame) []luau.Value {
			c := cframeClass.Check(f, 1)
			return cframeClass.Return(f, c.moveTo(c.position.add(checkVector3(f, 2).scale(sign))))
		}
	}
	cframeClass.Define(binding.Members[cframe]{
		GetOther: newStubLookup(cframeClass),
		Properties: map[string]binding.Property[cframe]{
			"X":           func(_ *luau.Frame, c cframe) luau.Value { return luau.Number(c.position[0]) },
			"Y":           func(_ *luau.Frame, c cframe) luau.Value { return luau.Number(c.position[1]) },
			"Z":           func(_ *luau.Frame, c cframe) luau.Value { return luau.Number(c.position[2]) },
			"Position":    func(f *luau.Frame, c cframe) luau.Value { return newVector3(f, c.position) },
			"p":           func(f *luau.Frame, c cframe) luau.Value { return newVector3(f, c.position) },
			"Rotation":    func(f *luau.Frame, c cframe) luau.Value { return cframeClass.New(f, c.moveTo(vector{})) },
			"RightVector": func(f *luau.Frame, c cframe) luau.Value { return newVector3(f, c.right) },
			"UpVector":    func(f *luau.Frame, c cframe) luau.Value { return newVector3(f, c.up) },
			"LookVector":  func(f *luau.Frame, c cframe) luau.Value { return newVector3(f, c.back.scale(-1)) },
		},
		Methods: map[string]binding.Method[cframe]{
			"Lerp": interpolateCFrame, "ToOrientation": getOrientation, "ToEulerAnglesYXZ": getOrientation,
			"ToWorldSpace": applyCFrame, "PointToWorldSpace": applyCFrame, "ToObjectSpace": applyInverse, "PointToObjectSpace": applyInverse,
			"VectorToWorldSpace":  func(f *luau.Frame, c cframe) []luau.Value { return applyCFrame(f, c.moveTo(vector{})) },
			"VectorToObjectSpace": func(f *luau.Frame, c cframe) []luau.Value { return applyInverse(f, c.moveTo(vector{})) },
			"Inverse":             func(f *luau.Frame, c cframe) []luau.Value { return cframeClass.Return(f, c.invert()) },
			"GetComponents":       func(f *luau.Frame, c cframe) []luau.Value { return returnNumbers(f, c.getComponents()...) },
		},
		Metamethods: map[string]luau.GoFunction{
			"__add": newTranslation(1), "__sub": newTranslation(-1), "__eq": newEquality(cframeClass),
			"__mul": func(f *luau.Frame) []luau.Value { return applyCFrame(f, cframeClass.Check(f, 1)) },
			"__tostring": func(f *luau.Frame) []luau.Value {
				return returnJoined(f, ", ", cframeClass.Check(f, 1).getComponents()...)
			},
		},
	})
}
