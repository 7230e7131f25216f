package luau

import "math"

// power is math.Pow, except that it rounds correctly for an integer exponent, where math.Pow(10, 308) is not 1e308.
func power(base, exponent float64) float64 {
	if exponent == 2 {
		return base * base
	}
	estimate := math.Pow(base, exponent)
	if exponent != math.Trunc(exponent) || math.Abs(exponent) > 4096 || estimate == 0 || !isFinite(estimate) {
		return estimate
	}
	if isExact := base == 2 || base == math.Trunc(base) && exponent > 0 && math.Abs(estimate) < 1<<53; isExact {
		return estimate
	}
	fraction, scale := math.Frexp(base)
	result, square := extendedFloat{high: 1}, extendedFloat{high: fraction, scale: scale}
	if exponent < 0 {
		inverse := 1 / fraction
		square = extendedFloat{inverse, math.FMA(-inverse, fraction, 1) / fraction, -scale}
	}
	for n := int(math.Abs(exponent)); n > 0; n >>= 1 {
		if n&1 == 1 {
			result = result.multiply(square)
		}
		square = square.multiply(square)
	}
	return math.Ldexp(result.high+result.low, result.scale)
}

// extendedFloat is (high + low) * 2^scale, which has about twice the precision of a float64.
type extendedFloat struct {
	high, low float64
	scale     int
}

func (a extendedFloat) multiply(b extendedFloat) extendedFloat {
	high := float64(a.high * b.high)
	low := math.FMA(a.high, b.high, -high) + (float64(a.high*b.low) + float64(a.low*b.high))
	fraction, scale := math.Frexp(high)
	return extendedFloat{fraction, low * (fraction / high), a.scale + b.scale + scale}
}
