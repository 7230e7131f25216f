// Package luau compares the interpreter with official Luau.
//
// A case in testdata/cases is a paragraph of Luau, then a line with the result that official Luau gave. With the build tag
// realclients, the tests also run official Luau, which needs Node.js and `npm ci --ignore-scripts` in this directory.
package luau

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/luau"
)

const resultPrefix = "\n--> "

//go:embed testdata/driver.luau
var driverSource string

type testCase struct{ source, expected string }

func listFiles(t testing.TB, directory string) []string {
	paths, err := filepath.Glob(filepath.Join("testdata", directory, "*.luau"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func readFile(t testing.TB, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func readCases(t *testing.T, path string) []testCase {
	var cases []testCase
	for paragraph := range strings.SplitSeq(strings.TrimSpace(readFile(t, path)), "\n\n") {
		source, expected, _ := strings.Cut(paragraph, resultPrefix)
		cases = append(cases, testCase{source, expected})
	}
	return cases
}

// runCase returns the result of source in the format of oracle.mjs.
func runCase(t *testing.T, source string) string {
	chunk, err := luau.Compile("case", source)
	if syntaxError, ok := errors.AsType[*luau.SyntaxError](err); ok {
		return fmt.Sprintf("syntax error case:%d: %s", syntaxError.Line, syntaxError.Message)
	}
	driver, err := luau.Compile("driver", driverSource)
	require.NoError(t, err)
	vm := luau.New(luau.Options{})
	defer vm.Close()
	results, err := vm.Call(vm.Load(driver, nil))
	require.NoError(t, err)
	results, err = vm.Call(results[0], vm.Load(chunk, nil))
	require.NoError(t, err, source)
	return strings.TrimSpace(results[0].String())
}

func TestCasesMatchRecordedResults(t *testing.T) {
	for _, path := range listFiles(t, "cases") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			for _, c := range readCases(t, path) {
				assert.Equal(t, c.expected, runCase(t, c.source), c.source)
			}
		})
	}
}
