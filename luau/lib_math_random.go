package luau

import (
	"math"
	"math/bits"
)

// randomGenerator is O'Neill's PCG32 (XSH RR). With this increment, a seed gives the same sequence as in official Luau.
type randomGenerator struct{ state uint64 }

const (
	pcgMultiplier = 6364136223846793005
	pcgIncrement  = 105
)

func (g *randomGenerator) setSeed(seed uint64) {
	g.state = pcgIncrement + seed
	g.generateUint32()
}

func (g *randomGenerator) generateUint32() uint32 {
	state := g.state
	g.state = state*pcgMultiplier + pcgIncrement
	return bits.RotateLeft32(uint32((state>>18^state)>>27), -int(state>>59))
}

func mathRandomseed(f *Frame) []Value {
	f.vm.random.setSeed(uint64(f.CheckInt(1)))
	return nil
}

func mathRandom(f *Frame) []Value {
	generator, low := &f.vm.random, 1
	switch f.argumentCount {
	case 0:
		lowBits, highBits := generator.generateUint32(), generator.generateUint32()
		return f.returnNumber(math.Ldexp(float64(uint64(highBits)<<32|uint64(lowBits)), -64))
	case 1:
	case 2:
		low = f.CheckInt(1)
	default:
		panic(f.Errorf("wrong number of arguments"))
	}
	count := f.CheckInt(f.argumentCount) - low + 1
	f.requireArgument(count >= 1, f.argumentCount, "interval is empty")
	f.requireArgument(count <= math.MaxUint32, f.argumentCount, "interval is too large")
	return f.returnInt(low + int(uint64(count)*uint64(generator.generateUint32())>>32))
}
