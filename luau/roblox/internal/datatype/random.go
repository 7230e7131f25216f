package datatype

import (
	"math"
	"math/rand/v2"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

var randomClass = binding.NewClass[*rand.PCG]("Random", "Random")

var randomLibrary = library{name: "Random", functions: map[string]luau.GoFunction{"new": func(f *luau.Frame) []luau.Value {
	if f.Argument(1).IsNil() {
		return randomClass.Return(f, rand.NewPCG(getHost(f).GetRandom().Uint64(), 0))
	}
	return randomClass.Return(f, rand.NewPCG(math.Float64bits(math.Floor(f.CheckNumber(1))), 0))
}}}

func drawInteger(f *luau.Frame, source *rand.PCG) []luau.Value {
	low, high := math.Trunc(f.CheckNumber(2)), math.Trunc(f.CheckNumber(3))
	if size := math.Abs(high - low); size < 1<<63 {
		return returnNumber(f, min(low, high)+float64(rand.New(source).Uint64N(uint64(size)+1)))
	}
	panic(f.ArgumentError(3, "interval is too large"))
}

func shuffleArray(f *luau.Frame, source *rand.PCG) []luau.Value {
	array := f.CheckTable(2)
	f.ChargeSteps(array.Length())
	rand.New(source).Shuffle(array.Length(), func(i, j int) {
		a, b := luau.Integer(i+1), luau.Integer(j+1)
		valueA, valueB := array.Get(a), array.Get(b)
		f.SetIndex(array.Value(), a, valueB)
		f.SetIndex(array.Value(), b, valueA)
	})
	return nil
}

func init() {
	randomClass.Define(binding.Members[*rand.PCG]{Methods: map[string]binding.Method[*rand.PCG]{
		"NextInteger": drawInteger,
		"Shuffle":     shuffleArray,
		"Clone":       func(f *luau.Frame, source *rand.PCG) []luau.Value { return randomClass.Return(f, new(*source)) },
		"NextNumber": func(f *luau.Frame, source *rand.PCG) []luau.Value {
			low, high := f.OptionalNumber(2, 0), f.OptionalNumber(3, 1)
			return returnNumber(f, low+(high-low)*rand.New(source).Float64())
		},
		"NextUnitVector": func(f *luau.Frame, source *rand.PCG) []luau.Value {
			random := rand.New(source)
			return returnVector3(f, vector{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}.normalize())
		},
	}})
}
