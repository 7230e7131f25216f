// Arena is one server of the example game. README.md explains it, and `make demo` runs three.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/examples/arena/game"
)

var (
	name     = flag.String("name", "arena-1", "name of this server, which no other may have")
	port     = flag.Int("port", 8080, "port to serve players on, at 127.0.0.1")
	addrs    = flag.String("addr", "127.0.0.1:7400", "gRPC addresses of Playshard, with commas; the key is $PLAYSHARD_API_KEY")
	universe = flag.Int64("universe", 1, "universe of the game")
	verbose  = flag.Bool("v", false, "log each step of settling a deal")
	attached = flag.Bool("end-with-stdin", false, "stop when standard input ends, so as not to outlive a parent")
)

func main() {
	flag.Parse()
	if *verbose {
		slog.SetLogLoggerLevel(slog.LevelDebug)
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *attached {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // An error ends it too.
			stop()
		}()
	}
	c, err := client.Dial(ctx, client.Config{
		Addrs: strings.Split(*addrs, ","), APIKey: os.Getenv("PLAYSHARD_API_KEY"), Universe: *universe,
		OnThrottle: client.ThrottleWait,
	})
	if err != nil {
		return err
	}
	defer c.Close()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return game.New(c, game.Config{Name: *name, Log: slog.With("server", *name)}).Run(ctx, listener)
}
