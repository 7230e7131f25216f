// Playshard is a sharded, replicated store for multiplayer games. This one binary runs
// its nodes, and is the command line that connects to them.
package main

import (
	"os"

	"github.com/playshard/playshard/cmd/playshard/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
