// Package datatype implements Roblox's value types: Enum, DateTime, Random, NumberRange, Vector2, Vector3, CFrame and Color3.
package datatype

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

// Host must be implemented by the HostData of a VM that uses the package.
type Host interface {
	GetWallTime() time.Time
	GetRandom() *rand.Rand
	// NewStub returns a stand-in for a member that is not emulated.
	NewStub(f *luau.Frame, owner, name string) luau.Value
}

func getHost(f *luau.Frame) Host { return f.VM().HostData.(Host) }

// library is a global table of constructors. Its constants are functions, because VMs cannot share a userdata.
type library struct {
	name      string
	functions map[string]luau.GoFunction
	constants map[string]func(f *luau.Frame) luau.Value
}

// NewGlobals returns the constructor tables, which all VMs can share. Enum is not among them: see NewEnums.
func NewGlobals() *luau.Table {
	globals := luau.NewTable(0, 8)
	for _, l := range []library{cframeLibrary, color3Library, dateTimeLibrary, numberRangeLibrary, randomLibrary, vector2Library, vector3Library} {
		table := binding.NewLibrary(l.functions)
		table.SetMetatable(binding.NewLibrary(map[string]luau.GoFunction{"__index": func(f *luau.Frame) []luau.Value {
			if getConstant := l.constants[f.Argument(2).String()]; getConstant != nil {
				return f.Return(getConstant(f))
			}
			return f.Return(getHost(f).NewStub(f, l.name, f.Argument(2).String()))
		}}))
		globals.SetField(l.name, table.Value())
	}
	return globals.Share()
}

// newEquality returns the __eq metamethod of class.
func newEquality[T comparable](class *binding.Class[T]) luau.GoFunction {
	return func(f *luau.Frame) []luau.Value {
		return f.Return(luau.Boolean(class.Check(f, 1) == class.Check(f, 2)))
	}
}

// newStubLookup returns the GetOther of a class that has only its common members.
func newStubLookup[T any](class *binding.Class[T]) func(*luau.Frame, T, string) luau.Value {
	return func(f *luau.Frame, _ T, name string) luau.Value { return getHost(f).NewStub(f, class.Name, name) }
}

// newConstant returns a constant of a library.
func newConstant[T any](class *binding.Class[T], data T) func(*luau.Frame) luau.Value {
	return func(f *luau.Frame) luau.Value { return class.New(f, data) }
}

func returnNumber(f *luau.Frame, number float64) []luau.Value { return f.Return(luau.Number(number)) }

func returnJoined(f *luau.Frame, separator string, numbers ...float64) []luau.Value {
	texts := make([]string, len(numbers))
	for index, number := range numbers {
		texts[index] = luau.Number(number).String()
	}
	return f.Return(luau.String(strings.Join(texts, separator)))
}
