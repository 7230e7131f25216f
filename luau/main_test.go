package luau_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/luau"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop")) // The fuzzer handles signals.
}

func newVM(t testing.TB, options luau.Options) *luau.VM {
	vm := luau.New(options)
	t.Cleanup(vm.Close)
	return vm
}

func compileScript(t testing.TB, source string) *luau.Chunk {
	chunk, err := luau.Compile("script", source)
	require.NoError(t, err)
	return chunk
}

func loadScript(t testing.TB, vm *luau.VM, source string) luau.Value {
	return vm.Load(compileScript(t, source), nil)
}

// runScript runs source, which must succeed, and returns its results as text.
func runScript(t testing.TB, vm *luau.VM, source string) []string {
	results, err := vm.Call(loadScript(t, vm, source))
	require.NoError(t, err)
	return formatValues(results)
}

func formatValues(values []luau.Value) (texts []string) {
	for _, v := range values {
		texts = append(texts, v.String())
	}
	return texts
}

func defineFunction(vm *luau.VM, name string, call luau.GoFunction) {
	vm.Globals().SetField(name, luau.NewFunction(name, call))
}

func requireError(t testing.TB, err error, kind luau.ErrorKind) *luau.Error {
	var scriptError *luau.Error
	require.ErrorAs(t, err, &scriptError)
	require.Equal(t, kind, scriptError.Kind, scriptError.Error())
	return scriptError
}
