package luau_test

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/luau"
)

func TestLibrariesDoNotPanicOnAnyArguments(t *testing.T) {
	vm := newVM(t, luau.Options{Limits: luau.Limits{Steps: 10_000, MemoryBytes: 1 << 20}})
	makeArguments := loadScript(t, vm, `return nil, true, 0, 1, 2, 3, -1, -2, 1.5, 33, 2^31, -2^31, 2^63, -1e308, 0/0, math.huge,
		"", "a", "é\x80", "%", "%d%s", "(a*)%1", "!Xs16z", "*t", {}, {3, 2, 1}, {1, nil, 3, x = 1}, table.freeze({1}),
		type, function(...) return ... end, coroutine.create(print), buffer.create(4), vector.one, newproxy(true)`)
	var functions []luau.Value
	for name, global := range vm.Globals().All() {
		if library := global.AsTable(); library == nil {
			functions = append(functions, global)
		} else if name.String() != "_G" {
			for _, member := range library.All() {
				functions = append(functions, member)
			}
		}
	}
	require.Greater(t, len(functions), 150)

	random := rand.New(rand.NewPCG(1, 0))
	for _, function := range functions {
		pool, err := vm.Call(makeArguments)
		require.NoError(t, err)
		for range 500 {
			arguments := make([]luau.Value, random.IntN(6))
			for i := range arguments {
				arguments[i] = pool[random.IntN(len(pool))]
			}
			_, err := vm.Call(function, arguments...)
			if scriptError, ok := errors.AsType[*luau.Error](err); ok && scriptError.Kind == luau.PanicError {
				t.Fatalf("arguments %q: %v", arguments, err)
			}
		}
	}
}
