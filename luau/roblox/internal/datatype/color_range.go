package datatype

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

type (
	color3      vector
	numberRange struct{ minimum, maximum float64 }
)

var (
	color3Class      = binding.NewClass[color3]("Color3", "Color3")
	numberRangeClass = binding.NewClass[numberRange]("NumberRange", "NumberRange")
)

var color3Library = library{name: "Color3", functions: map[string]luau.GoFunction{
	"new":     func(f *luau.Frame) []luau.Value { return color3Class.Return(f, color3(readComponents(f))) },
	"fromRGB": func(f *luau.Frame) []luau.Value { return returnRGB(f, readComponents(f)) },
	"fromHSV": func(f *luau.Frame) []luau.Value {
		hue, saturation, value := f.CheckNumber(1), f.CheckNumber(2), f.CheckNumber(3)
		getChannel := func(offset float64) float64 {
			sector := math.Mod(offset+6*hue, 6)
			return value * (1 - saturation*max(0, min(sector, 4-sector, 1)))
		}
		return color3Class.Return(f, color3{getChannel(5), getChannel(3), getChannel(1)})
	},
	"fromHex": func(f *luau.Frame) []luau.Value {
		digits := strings.TrimPrefix(f.CheckString(1), "#")
		if len(digits) == 3 {
			digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
		}
		rgb, err := strconv.ParseUint(digits, 16, 24)
		if err != nil || len(digits) != 6 {
			panic(f.ArgumentError(1, "expected 3 or 6 hexadecimal digits"))
		}
		return returnRGB(f, vector{float64(rgb >> 16), float64(rgb >> 8 & 0xff), float64(rgb & 0xff)})
	},
}}

func returnRGB(f *luau.Frame, rgb vector) []luau.Value {
	return color3Class.Return(f, color3{rgb[0] / 255, rgb[1] / 255, rgb[2] / 255})
}

var numberRangeLibrary = library{name: "NumberRange", functions: map[string]luau.GoFunction{"new": func(f *luau.Frame) []luau.Value {
	minimum := f.CheckNumber(1)
	maximum := f.OptionalNumber(2, minimum)
	if maximum < minimum {
		panic(f.Errorf("NumberRange: invalid range: minimum %v is above maximum %v", minimum, maximum))
	}
	return numberRangeClass.Return(f, numberRange{minimum, maximum})
}}}

func init() {
	channels := map[string]binding.Property[color3]{}
	for index, name := range "RGBrgb" {
		channels[string(name)] = func(_ *luau.Frame, c color3) luau.Value { return luau.Number(c[index%3]) }
	}
	color3Class.Define(binding.Members[color3]{
		Properties: channels, GetOther: newStubLookup(color3Class),
		Methods: map[string]binding.Method[color3]{
			"Lerp": func(f *luau.Frame, c color3) []luau.Value {
				return color3Class.Return(f, color3(vector(c).interpolate(vector(color3Class.Check(f, 2)), f.CheckNumber(3))))
			},
			"ToHex": func(f *luau.Frame, c color3) []luau.Value {
				toByte := func(channel float64) byte { return byte(math.Round(255 * min(max(channel, 0), 1))) }
				return f.Return(luau.String(fmt.Sprintf("%x", []byte{toByte(c[0]), toByte(c[1]), toByte(c[2])})))
			},
		},
		Metamethods: map[string]luau.GoFunction{"__eq": newEquality(color3Class), "__tostring": func(f *luau.Frame) []luau.Value {
			c := color3Class.Check(f, 1)
			return returnJoined(f, ", ", c[:]...)
		}},
	})
	numberRangeClass.Define(binding.Members[numberRange]{
		Properties: map[string]binding.Property[numberRange]{
			"Min": func(_ *luau.Frame, r numberRange) luau.Value { return luau.Number(r.minimum) },
			"Max": func(_ *luau.Frame, r numberRange) luau.Value { return luau.Number(r.maximum) },
		},
		Metamethods: map[string]luau.GoFunction{"__eq": newEquality(numberRangeClass), "__tostring": func(f *luau.Frame) []luau.Value {
			return returnJoined(f, " ", numberRangeClass.Check(f, 1).minimum, numberRangeClass.Check(f, 1).maximum)
		}},
	})
}
