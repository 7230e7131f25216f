//go:build realclients

package luau

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	update       = flag.Bool("update", false, "record the results of official Luau in testdata/cases")
	firstSeed    = flag.Uint64("seed", 1, "the seed of the first random program")
	programCount = flag.Int("programs", 200, "the number of random programs of each kind")
)

// runOracle returns the result of each of sources in official Luau.
func runOracle[Result any](t testing.TB, sources []string, flags ...string) (results []Result) {
	require.DirExists(t, "node_modules/luau-web", "run `npm ci --ignore-scripts` in test/luau")
	input, err := json.Marshal(sources)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	node := exec.CommandContext(ctx, "node", append([]string{"oracle.mjs"}, flags...)...)
	node.Stdin, node.Stderr = bytes.NewReader(input), os.Stderr
	node.Env = append(os.Environ(), "TZ=UTC")
	output, err := node.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &results))
	require.Len(t, results, len(sources))
	return results
}

func TestRecordedResultsMatchOfficialLuau(t *testing.T) {
	for _, path := range listFiles(t, "cases") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			cases := readCases(t, path)
			var sources, paragraphs []string
			for _, c := range cases {
				sources = append(sources, c.source)
			}
			for i, result := range runOracle[string](t, sources) {
				result = strings.TrimSpace(result)
				paragraphs = append(paragraphs, cases[i].source+resultPrefix+result+"\n")
				if !*update {
					assert.Equal(t, result, cases[i].expected, cases[i].source)
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(strings.Join(paragraphs, "\n")), 0o644))
			}
		})
	}
}

func TestRandomProgramsMatchOfficialLuau(t *testing.T) {
	for name, generate := range map[string]func(*generator) string{
		"statements":   (*generator).generateProgram,
		"table length": (*generator).generateLengthProgram,
		"patterns":     (*generator).generatePatternProgram,
		"formats":      (*generator).generateFormatProgram,
	} {
		t.Run(name, func(t *testing.T) {
			sources := make([]string, *programCount)
			for i := range sources {
				sources[i] = generate(newGenerator(*firstSeed + uint64(i)))
			}
			for i, expected := range runOracle[string](t, sources) {
				seed := *firstSeed + uint64(i)
				require.True(t, strings.HasPrefix(expected, "return {"), "seed %d gave %s\n%s", seed, expected, sources[i])
				require.Equal(t, expected, runCase(t, sources[i]), "seed %d\n%s", seed, sources[i])
			}
		})
	}
}
