package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/playshard/playshard/node/platform"
	"github.com/playshard/playshard/test/testutil"
)

type product string

const (
	playshard product = "Playshard"
	valkey    product = "Valkey"
	etcd      product = "etcd"
)

const nodeCount = 3

// system is a product's running cluster, with its clients.
type system struct {
	product product
	apis    map[apiKind]operations
	// openClient returns the hash-map operations of one more client. clients has those that rows have opened.
	openClient func() (map[apiKind]operations, error)
	clients    []map[apiKind]operations
	// background has the work that runs while an API is timed, until its context ends.
	background map[apiKind]func(context.Context) error
	// fsync has a product that can leave out fsync use it.
	fsync bool
	// checkReplicas fails while a replica lags.
	checkReplicas func() error
	// measureRestart stops one server, and returns how long it then takes to start and catch up.
	measureRestart func() (time.Duration, error)
	// measureLiveBytes returns the memory in use on one server, which holds a copy of every item.
	measureLiveBytes func() (float64, error)

	// ctx ends with the system, or when one of its processes does.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	dir     string
	port    int
	pids    []int
}

// newSystem returns a system that has a directory and ports, and no processes yet.
func newSystem(ctx context.Context, product product) (*system, error) {
	port, reservation, err := testutil.ReservePorts()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "playshard-bench-")
	if err != nil {
		return nil, errors.Join(err, reservation.Close())
	}
	s := &system{product: product, dir: dir, port: port}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.addCleanup(func() { _ = reservation.Close() })
	return s, nil
}

// close ends the clients and the processes, waits for them, and erases the data.
func (s *system) close() {
	s.cancel(nil)
	s.running.Wait()
	_ = os.RemoveAll(s.dir) // What stays is in the system's temporary directory.
}

// addCleanup calls cleanup when the system ends. Closing a client there unblocks its callers.
func (s *system) addCleanup(cleanup func()) {
	s.running.Go(func() {
		<-s.ctx.Done()
		cleanup()
	})
}

// startServer starts a server, which gets the signal when the system ends.
func (s *system) startServer(stop os.Signal, program string, args ...string) error {
	output, err := os.Create(filepath.Join(s.dir, strconv.Itoa(len(s.pids))+".log"))
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := s.newCommand(program, args...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(stop) }, 15*time.Second
	// Every product gets the slack that `playshard dev` gives its nodes.
	if err := platform.WithTimerSlack(platform.ChooseTimerSlack(nodeCount), cmd.Start); err != nil {
		return err
	}
	s.pids = append(s.pids, cmd.Process.Pid)
	s.running.Go(func() {
		_ = cmd.Wait()                           // The state says how it ended.
		printed, _ := os.ReadFile(output.Name()) // A log that cannot be read is left out.
		s.cancel(fmt.Errorf("%s ended (%v):\n%s", program, cmd.ProcessState, printed[max(0, len(printed)-2000):]))
	})
	return nil
}

// newCommand returns a command whose environment has no PLAYSHARD_ or ETCD_ variable.
func (s *system) newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "PLAYSHARD_") || strings.HasPrefix(variable, "ETCD_")
	})
	return cmd
}

// selectCall returns the call of a row, on the client that each caller has.
func (s *system) selectCall(r row, api apiKind) (call, error) {
	if r.clients == 0 {
		return s.apis[api][r.op], nil
	}
	calls := make([]call, r.clients)
	for i := range calls {
		if i == len(s.clients) {
			opened, err := s.openClient()
			if err != nil {
				return nil, err
			}
			s.clients = append(s.clients, opened)
		}
		calls[i] = s.clients[i][api][r.op]
	}
	return func(r request) error { return calls[r.caller%len(calls)](r) }, nil
}

func (s *system) dial(addr string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient(addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err == nil {
		s.addCleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (s *system) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
	}
	return context.Cause(s.ctx)
}

// waitUntil polls until check returns nil, the system ends or testutil.Timeout passes.
func (s *system) waitUntil(check func() error) error {
	if err := testutil.Poll(s.ctx, check); err != nil {
		return fmt.Errorf("%s: %w", s.product, err)
	}
	return nil
}

// waitUntilIdle waits for the work that calls leave behind, so that it does not slow the next system.
func (s *system) waitUntilIdle() error {
	const window, idleCores = 200 * time.Millisecond, 0.16
	return s.waitUntil(func() error {
		if err := s.checkReplicas(); err != nil {
			return err
		}
		cores, err := s.measureBusyCores(window)
		if err == nil && cores > idleCores {
			return fmt.Errorf("it still uses %.0f%% of a core", 100*cores)
		}
		return err
	})
}

func (s *system) measureBusyCores(window time.Duration) (float64, error) {
	start := time.Now()
	before, err := readResourceUsage(s.pids...)
	if err := cmp.Or(err, s.sleep(window)); err != nil {
		return 0, err
	}
	after, err := readResourceUsage(s.pids...)
	return (after.cpuSeconds - before.cpuSeconds) / time.Since(start).Seconds(), err
}

// resourceUsage is the total over a set of processes.
type resourceUsage struct{ cpuSeconds, residentBytes float64 }

func readResourceUsage(pids ...int) (sum resourceUsage, err error) {
	for _, pid := range pids {
		p := process.Process{Pid: int32(pid)}
		times, timesErr := p.Times()
		memory, memoryErr := p.MemoryInfo()
		if err := cmp.Or(timesErr, memoryErr); err != nil {
			return sum, fmt.Errorf("process %d: %w", pid, err)
		}
		sum.cpuSeconds += times.User + times.System
		sum.residentBytes += float64(memory.RSS)
	}
	return sum, nil
}
