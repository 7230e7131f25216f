package luau

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/luau"
)

func getBenchmarkName(path string) string { return strings.TrimSuffix(filepath.Base(path), ".luau") }

// loadProgram returns a function that runs the program at path in a new VM.
func loadProgram(b *testing.B, path string) func() {
	chunk, err := luau.Compile(path, readFile(b, path))
	require.NoError(b, err)
	return func() {
		vm := luau.New(luau.Options{})
		defer vm.Close()
		_, err := vm.Call(vm.Load(chunk, nil))
		require.NoError(b, err)
	}
}

func BenchmarkPrograms(b *testing.B) {
	for _, path := range listFiles(b, "benchmarks") {
		b.Run(getBenchmarkName(path), func(b *testing.B) {
			run := loadProgram(b, path)
			for b.Loop() {
				run()
			}
		})
	}
}
