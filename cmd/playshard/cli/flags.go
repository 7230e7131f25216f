package cli

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cmd/playshard/settings"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// addParsedFlag adds a flag that calls set with each value. kind names the value in the help.
func addParsedFlag(cmd *cobra.Command, name, kind, usage string, set func(string) error) {
	cmd.Flags().Var(parsedFlag{kind, set}, name, usage)
}

type parsedFlag struct {
	kind string
	set  func(string) error
}

func (f parsedFlag) Set(text string) error { return f.set(text) }
func (f parsedFlag) Type() string          { return f.kind }
func (parsedFlag) String() string          { return "" }

func addDurationFlag(cmd *cobra.Command, name, usage string, set func(time.Duration)) {
	addParsedFlag(cmd, name, "duration", usage, func(text string) error {
		d, err := settings.ParseDuration(text)
		set(d)
		return err
	})
}

// addTTLFlag adds --ttl, which appends a client.TTL to options. client.TTL must implement O.
func addTTLFlag[O any](cmd *cobra.Command, options *[]O) {
	addDurationFlag(cmd, "ttl", "lifetime, such as 90, 10m or 7d (default 45d)", func(d time.Duration) {
		*options = append(*options, any(client.TTL(d)).(O))
	})
}

// addSortKeyFlag adds a flag whose value is a number if it reads as one in JSON, and otherwise text.
// JSON's quotes make anything text.
func addSortKeyFlag(cmd *cobra.Command, name, usage string, key *client.SortKey) {
	addParsedFlag(cmd, name, "key", usage+`: a number or text; write '"5"' for the text 5`, func(text string) (err error) {
		*key = client.Text(text)
		if json.Valid([]byte(text)) && strings.ContainsAny(text[:1], `"-0123456789`) {
			*key, err = parseJSONSortKey([]byte(text))
		}
		return err
	})
}

func addScopeFlag(cmd *cobra.Command, scope *pb.Scope) {
	addParsedFlag(cmd, "scope", "live|test", "which of the universe's two sets of data (default live)", func(text string) error {
		number, ok := pb.Scope_value[strings.ToUpper(text)]
		if !ok {
			return errors.New("give live or test")
		}
		*scope = pb.Scope(number)
		return nil
	})
}
