// Package arena tests the example game from outside: as its players, and by auditing what it stores.
package arena

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/examples/arena/game"
)

const (
	pollInterval = 50 * time.Millisecond

	// serveAs is the first argument of this program when it runs as a game server.
	serveAs = "serve-as"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == serveAs {
		log.Fatal(runGameServer(os.Args[2], os.Args[3], os.Args[4]))
	}
	goleak.VerifyTestMain(m)
}

// runGameServer is the game's own main, with shorter deals and a crashingLogHandler. It prints its URL.
func runGameServer(name, addrs, trigger string) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // So that it cannot outlive the test.
		stop()
	}()
	c, err := client.Dial(ctx, client.Config{
		Addrs: strings.Split(addrs, ","), APIKey: os.Getenv("PLAYSHARD_API_KEY"), Universe: 1, OnThrottle: client.ThrottleWait,
	})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	logger := slog.New(crashingLogHandler{slog.NewTextHandler(os.Stderr, nil), trigger})
	return game.New(c, game.Config{Name: name, MoveTime: 5 * time.Second, AuctionTime: 5 * time.Second, Log: logger}).Run(ctx, listener)
}

// crashingLogHandler kills the process when it logs that it has closed an auction with a bid, which is before it
// records the result. Only the process that removes the file trigger is killed.
type crashingLogHandler struct {
	slog.Handler
	trigger string
}

func (crashingLogHandler) Enabled(context.Context, slog.Level) bool { return true }

func (a crashingLogHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level > slog.LevelDebug {
		return a.Handler.Handle(ctx, record)
	}
	for attr := range record.Attrs {
		if deal, _ := attr.Value.Any().(game.Deal); record.Message == "closed" && isSold(deal) && os.Remove(a.trigger) == nil {
			fmt.Println(deal.ID)
			self, err := os.FindProcess(os.Getpid())
			if err != nil || self.Kill() != nil {
				os.Exit(1)
			}
			select {}
		}
	}
	return nil
}
