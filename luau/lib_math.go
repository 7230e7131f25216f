package luau

import "math"

const radiansPerDegree = math.Pi / 180

func newMathLibrary() *Table {
	library := newLibrary(map[string]GoFunction{
		"clamp":    mathClamp,
		"fmod":     mathFmod,
		"frexp":    mathFrexp,
		"isfinite": func(f *Frame) []Value { return f.returnBool(isFinite(f.CheckNumber(1))) },
		"isinf":    func(f *Frame) []Value { return f.returnBool(math.IsInf(f.CheckNumber(1), 0)) },
		"isnan":    func(f *Frame) []Value { return f.returnBool(math.IsNaN(f.CheckNumber(1))) },
		"lerp": func(f *Frame) []Value {
			return f.returnNumber(lerp(f.CheckNumber(1), f.CheckNumber(2), f.CheckNumber(3)))
		},
		"log":        mathLog,
		"map":        mathMap,
		"max":        func(f *Frame) []Value { return f.returnNumber(f.reduceArguments(f.CheckNumber(1), getMaximum)) },
		"min":        func(f *Frame) []Value { return f.returnNumber(f.reduceArguments(f.CheckNumber(1), getMinimum)) },
		"modf":       mathModf,
		"noise":      mathNoise,
		"random":     mathRandom,
		"randomseed": mathRandomseed,
	}, map[string]Value{
		"e":     Number(math.E),
		"huge":  Number(math.Inf(1)),
		"nan":   Number(math.NaN()),
		"phi":   Number(math.Phi),
		"pi":    Number(math.Pi),
		"sqrt2": Number(math.Sqrt2),
		"tau":   Number(2 * math.Pi),
	})
	return addNumericFunctions(library, map[string]numericFunction{
		"abs":   {unary: math.Abs},
		"acos":  {unary: math.Acos},
		"asin":  {unary: math.Asin},
		"atan":  {unary: math.Atan},
		"atan2": {binary: math.Atan2},
		"ceil":  {unary: math.Ceil},
		"cos":   {unary: math.Cos},
		"cosh":  {unary: math.Cosh},
		"deg":   {unary: func(x float64) float64 { return x / radiansPerDegree }},
		"exp":   {unary: math.Exp},
		"floor": {unary: math.Floor},
		"ldexp": {binary: func(x, exponent float64) float64 { return math.Ldexp(x, toInt(exponent)) }},
		"log10": {unary: log10},
		"max":   {binary: getMaximum, isReduction: true},
		"min":   {binary: getMinimum, isReduction: true},
		"pow":   {binary: power},
		"rad":   {unary: func(x float64) float64 { return x * radiansPerDegree }},
		"round": {unary: math.Round},
		"sign":  {unary: getSign},
		"sin":   {unary: math.Sin},
		"sinh":  {unary: math.Sinh},
		"sqrt":  {unary: math.Sqrt},
		"tan":   {unary: math.Tan},
		"tanh":  {unary: math.Tanh},
	})
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func getSign(x float64) float64 {
	switch {
	case x > 0:
		return 1
	case x < 0:
		return -1
	}
	return 0
}

// getMinimum and getMaximum return a if either operand is NaN, unlike Go's min and max.

func getMinimum(a, b float64) float64 {
	if b < a {
		return b
	}
	return a
}

func getMaximum(a, b float64) float64 {
	if b > a {
		return b
	}
	return a
}

func lerp[T float32 | float64](a, b, t T) T {
	if t == 1 {
		return b
	}
	return a + T((b-a)*t) //nolint:unconvert // The conversion rounds, which prevents a fused multiply-add.
}

// log10 is exact for powers of 10, where math.Log10(1000) is less than 3.
func log10(x float64) float64 {
	estimate := math.Log10(x)
	if nearest := math.Round(estimate); math.Abs(estimate-nearest) < 1e-12 && power(10, nearest) == x {
		return nearest
	}
	return estimate
}

func mathLog(f *Frame) []Value {
	x := f.CheckNumber(1)
	if f.Argument(2).IsNil() {
		return f.returnNumber(math.Log(x))
	}
	switch base := f.CheckNumber(2); base {
	case 2:
		return f.returnNumber(math.Log2(x))
	case 10:
		return f.returnNumber(log10(x))
	default:
		return f.returnNumber(math.Log(x) / math.Log(base))
	}
}

func mathClamp(f *Frame) []Value {
	x, low, high := f.CheckNumber(1), f.CheckNumber(2), f.CheckNumber(3)
	f.requireArgument(low <= high, 3, "max must be greater than or equal to min")
	return f.returnNumber(getMinimum(getMaximum(x, low), high))
}

func mathMap(f *Frame) []Value {
	x, inLow, inHigh, outLow, outHigh := f.CheckNumber(1), f.CheckNumber(2), f.CheckNumber(3), f.CheckNumber(4), f.CheckNumber(5)
	return f.returnNumber(outLow + (x-inLow)*(outHigh-outLow)/(inHigh-inLow))
}

func mathFmod(f *Frame) []Value {
	a, b := f.CheckNumber(1), f.CheckNumber(2)
	_, exponentA := math.Frexp(a)
	_, exponentB := math.Frexp(b)
	f.ChargeSteps(max(0, exponentA-exponentB)) // math.Mod loops over the bits of the quotient.
	return f.returnNumber(math.Mod(a, b))
}

func mathFrexp(f *Frame) []Value {
	fraction, exponent := math.Frexp(f.CheckNumber(1))
	return f.Return(Number(fraction), Integer(exponent))
}

func mathModf(f *Frame) []Value {
	whole, fraction := math.Modf(f.CheckNumber(1))
	if math.IsInf(whole, 0) {
		fraction = math.Copysign(0, whole)
	}
	return f.Return(Number(whole), Number(fraction))
}
