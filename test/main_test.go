// Package test checks Playshard from outside, through its public interfaces, on real clusters.
package test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}
