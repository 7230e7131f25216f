//go:build faults && linux

package hosts

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxFrameBytes = 1 << 16
	// maxQueuedFrames bounds the delayed frames of one direction. Beyond it the tap device drops frames.
	maxQueuedFrames = 1 << 14
)

// relay delays and drops a host's Ethernet frames in both directions, as netem does on kernels that have it.
// It is in the path only during a fault:
//
//	host's veth -- relay's bridge -- inner tap == relay == outer tap -- cluster's bridge
type relay struct {
	host               *host
	isAttached         bool
	delay              atomic.Int64 // A time.Duration.
	lossPercent        atomic.Int64
	delayed, dropped   atomic.Int64 // Counts of frames.
	innerTap, outerTap *os.File
	goroutines         sync.WaitGroup
}

type frame struct {
	content []byte
	due     time.Time
}

// SetPacketDelay delays each packet to or from the node by between half of delay and all of it. Packets
// stay in order. The function that it returns requires that some packet has been delayed since.
func (n *Node) SetPacketDelay(delay time.Duration) (checkDelayed func() error) {
	r := n.getRelay()
	r.delay.Store(int64(delay))
	n.cluster.requireNoError(r.updatePath())
	return newIncreaseCheck(&r.delayed)
}

// SetPacketLoss drops percent of the packets to or from the node. The function that it returns
// requires that some packet has been dropped since.
func (n *Node) SetPacketLoss(percent int) (checkDropped func() error) {
	r := n.getRelay()
	r.lossPercent.Store(int64(percent))
	n.cluster.requireNoError(r.updatePath())
	return newIncreaseCheck(&r.dropped)
}

func newIncreaseCheck(counter *atomic.Int64) func() error {
	before := counter.Load()
	return func() error {
		if counter.Load() == before {
			return errors.New("no packet was affected")
		}
		return nil
	}
}

func (n *Node) getRelay() *relay {
	c, h := n.cluster, n.host
	if h.relay != nil {
		return h.relay
	}
	r := &relay{host: h}
	var err error
	r.innerTap, err = openTap(h.namespace + "in")
	c.requireNoError(err)
	r.outerTap, err = openTap(h.namespace + "out")
	c.requireNoError(err)
	c.t.Cleanup(func() {
		c.requireNoError(errors.Join(r.innerTap.Close(), r.outerTap.Close()))
		r.goroutines.Wait()
	})
	c.requireNoError(runIP(fmt.Sprintf("link add name %[1]sbr up type bridge\nlink set %[1]sin master %[1]sbr up\nlink set %[1]sout up", h.namespace)))
	r.startForwarding(r.innerTap, r.outerTap)
	r.startForwarding(r.outerTap, r.innerTap)
	h.relay = r
	return r
}

// openTap creates a tap device in the network namespace that Isolate made.
func openTap(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open /dev/net/tun: %w", err)
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot create tap device %s: %w", name, err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

// updatePath puts the relay in the host's path if it has a delay or a loss, and otherwise takes it out.
func (r *relay) updatePath() error {
	isNeeded := r.delay.Load() != 0 || r.lossPercent.Load() != 0
	if isNeeded == r.isAttached {
		return nil
	}
	commands := "link set %[1]sout nomaster\nlink set %[1]s master %[2]s"
	if r.isAttached = isNeeded; isNeeded {
		commands = "link set %[1]s master %[1]sbr\nlink set %[1]sout master %[2]s"
	}
	return runIP(fmt.Sprintf(commands, r.host.namespace, r.host.bridge))
}

// startForwarding runs until source is closed.
func (r *relay) startForwarding(source, destination *os.File) {
	queue := make(chan frame, maxQueuedFrames)
	r.goroutines.Go(func() {
		defer close(queue)
		buffer := make([]byte, maxFrameBytes)
		for length, err := source.Read(buffer); err == nil; length, err = source.Read(buffer) {
			if rand.Int64N(100) < r.lossPercent.Load() {
				r.dropped.Add(1)
				continue
			}
			delay := time.Duration(r.delay.Load())
			if delay > 0 {
				r.delayed.Add(1)
			}
			queue <- frame{slices.Clone(buffer[:length]), time.Now().Add(delay - rand.N(delay/2+1))}
		}
	})
	r.goroutines.Go(func() {
		for f := range queue {
			time.Sleep(time.Until(f.due))
			_, _ = destination.Write(f.content) // A failure is one more lost frame.
		}
	})
}
