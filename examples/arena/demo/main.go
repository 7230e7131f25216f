// Demo runs a cluster, three servers of the example game and some bots, until it is interrupted.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/examples/arena/bot"
	"github.com/playshard/playshard/node/platform"
)

const maxBots = 1000

var (
	bin  = flag.String("bin", "bin", "directory that has the programs playshard and arena")
	dir  = flag.String("dir", filepath.Join("bin", "demo-cluster"), "directory of the cluster, which starts empty")
	port = flag.Int("port", 7500, "first port of the cluster; the game servers take this + 51 to 53")
	bots = flag.Int("bots", 40, "number of bots")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(); err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal("demo: ", err)
	}
}

func run() (err error) {
	if *bots < 0 || *bots > maxBots {
		return fmt.Errorf("-bots is %d; it must be from 0 to %d", *bots, maxBots)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	playshard, err := findProgram("playshard")
	if err != nil {
		return err
	}
	// With no users of its own, the universe has only the quota that its players earn.
	cluster, err := local.Start(ctx, local.Config{
		Dir: *dir, Fresh: true, Port: port, Users: new(int64(0)), Executable: playshard, Events: os.Stdout,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	var servers []*server
	for i, name := range []string{"amber", "birch", "coral"} {
		s, err := startServer(name, *port+51+i, cluster.Info())
		if err != nil {
			return err
		}
		defer s.stop()
		servers = append(servers, s)
	}
	printBanner(servers, cluster.Info())
	runBots(ctx, servers)
	<-ctx.Done()
	return nil
}

func findProgram(name string) (string, error) {
	path, err := filepath.Abs(filepath.Join(*bin, name))
	if err == nil {
		path, err = exec.LookPath(path) // On Windows this adds ".exe".
	}
	if err != nil {
		return "", fmt.Errorf("%w; run `go build -o bin/ ./cmd/playshard ./examples/arena` first", err)
	}
	return path, nil
}

// server is a game server's process. It ends when its standard input does, so it cannot outlive this one.
type server struct {
	name, url string
	process   *os.Process
	stdin     io.Closer
	exited    chan struct{}
}

func startServer(name string, port int, cluster local.Info) (*server, error) {
	arena, err := findProgram("arena")
	if err != nil {
		return nil, err
	}
	var addrs []string
	for _, node := range cluster.Nodes {
		addrs = append(addrs, node.GRPC)
	}
	cmd := exec.Command(arena, "-name", name, "-port", fmt.Sprint(port), "-addr", strings.Join(addrs, ","), "-end-with-stdin")
	cmd.Env, cmd.Stderr = append(os.Environ(), "PLAYSHARD_API_KEY="+cluster.APIKey), os.Stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := platform.StartChild(cmd); err != nil {
		return nil, err
	}
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the game server %s did not start: %w", name, cmp.Or(cmd.Wait(), err))
	}
	s := &server{name: name, url: strings.TrimSpace(address), process: cmd.Process, stdin: stdin, exited: make(chan struct{})}
	go func() {
		defer close(s.exited)
		if err := cmd.Wait(); err != nil {
			fmt.Printf("The game server %s has ended: %v\n", name, err)
		}
	}()
	return s, nil
}

func (s *server) stop() {
	_ = s.stdin.Close() // It fails only if the process has ended, as does Kill.
	select {
	case <-s.exited:
	case <-time.After(3 * time.Second):
		_ = s.process.Kill()
		<-s.exited
	}
}

func runBots(ctx context.Context, servers []*server) {
	var urls []string
	for _, s := range servers {
		urls = append(urls, s.url)
	}
	var running sync.WaitGroup
	for i := range *bots {
		first := i % len(urls)
		b := bot.Bot{Name: fmt.Sprint("bot-", i+1), Servers: slices.Concat(urls[first:], urls[:first]), Turn: bot.DefaultTurn}
		running.Go(func() { b.Run(ctx) })
	}
	running.Wait()
}

func printBanner(servers []*server, cluster local.Info) {
	fmt.Printf("Arena is running, with %d bots. Play on any server, or on two at once:\n\n", *bots)
	for _, s := range servers {
		fmt.Printf("  %s  %s  (pid %d)\n", s.name, s.url, s.process.Pid)
	}
	fmt.Printf("\nDashboard: http://%s/#key=%s\n", cluster.Nodes[0].HTTP, url.QueryEscape(cluster.APIKey))
	fmt.Printf("Kill a game server by its pid, or a store node with: %s dev kill n2 --dir %s\n", filepath.Join(*bin, "playshard"), *dir)
	fmt.Println("Ctrl-C ends everything.")
}
