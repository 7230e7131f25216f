//go:build faults && linux

package hosts

// Bare is a network namespace with one address, and nothing running in it.
type Bare struct{ Namespace, IP string }

// NewBare makes MaxNodes hosts on a bridge, for a test that starts its own processes.
func NewBare() (bare []Bare, err error) {
	hosts, err := newNetwork()
	for _, h := range hosts {
		bare = append(bare, Bare{h.namespace, h.ip})
	}
	return bare, err
}
