//go:build faults && linux

// Package faults puts real clusters through faults, and checks what their callers saw.
// docs/guarantees.md says what each test shows and how to run it.
package faults

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/faults/hosts"
	"github.com/playshard/playshard/test/faults/variant"
)

var (
	seed        = flag.Uint64("seed", 1, "decides the faults, their targets and the calls; 0 picks one")
	faultCount  = flag.Int("faults", 500, "how many faults BenchmarkSoak injects")
	maxSoakTime = flag.Duration("max-time", 2*time.Hour, "how long BenchmarkSoak starts new rounds")
	faultFilter = flag.String("only", "", "a regular expression that selects faults by name")
	killCount   = flag.Int("kills", 20, "how many leaders BenchmarkFailover kills")
	loadTime    = flag.Duration("load", 10*time.Minute, "how long BenchmarkElections keeps up full load")
	itemCount   = flag.Int("items", 1_000_000, "how many items BenchmarkGrowAndDrain stores")
)

// getSeed must be called after the flags are parsed.
var getSeed = sync.OnceValue(func() uint64 { return cmp.Or(*seed, rand.Uint64()) })

var binaryDir string

func TestMain(m *testing.M) {
	os.Exit(hosts.Isolate(func() int {
		var err error
		if binaryDir, err = os.MkdirTemp("", "playshard-variants"); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		defer os.RemoveAll(binaryDir)
		return m.Run()
	}))
}

// The builds of playshard. Each is made when a test first needs it.
var (
	productBuild = newLazyBuild()
	faultBuild   = newLazyBuild(variant.AdjustableClock, variant.MoveBreakpoints)
	bugBuild     = newLazyBuild(append(variant.PlantedBugs, variant.MoveBreakpoints)...)
)

// lazyBuild returns the path of a binary.
type lazyBuild func(testing.TB) string

// buildMutex keeps builds from compiling the same packages side by side.
var buildMutex sync.Mutex

func newLazyBuild(patches ...variant.Patch) lazyBuild {
	once := sync.OnceValues(func() (string, error) {
		buildMutex.Lock()
		defer buildMutex.Unlock()
		dir, err := os.MkdirTemp(binaryDir, "")
		if err != nil {
			return "", err
		}
		return variant.Build(dir, patches...)
	})
	return func(t testing.TB) string {
		path, err := once()
		require.NoError(t, err)
		return path
	}
}
