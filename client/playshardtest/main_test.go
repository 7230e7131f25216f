package playshardtest_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// exampleT is as much of a test as a store needs, for examples, which have none. A failure panics.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func newExampleT() *exampleT { return &exampleT{} }

func (t *exampleT) runCleanups() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

func (*exampleT) Helper()                           {}
func (*exampleT) Name() string                      { return "example" }
func (*exampleT) Output() io.Writer                 { return os.Stderr }
func (*exampleT) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (*exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (t *exampleT) Cleanup(cleanup func())          { t.cleanups = append(t.cleanups, cleanup) }

func (t *exampleT) TempDir() string {
	dir, err := os.MkdirTemp("", "playshard-example")
	if err != nil {
		panic(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprint("unexpected error: ", err))
	}
	return value
}

func getError[T any](_ T, err error) error { return err }
