package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/proto/wire"
)

// validateArgs checks a command's arguments against its Use line, such as "set NAME KEY [VALUE]".
func validateArgs(cmd *cobra.Command, args []string) error {
	words := slices.DeleteFunc(strings.Fields(cmd.Use)[1:], func(word string) bool { return word == "--" })
	required := 0
	for _, word := range words {
		if !strings.HasPrefix(word, "[") {
			required++
		}
	}
	switch {
	case len(args) < required:
		return fmt.Errorf("%s is missing; usage: %s", strings.TrimSuffix(words[len(args)], "..."), cmd.UseLine())
	case len(args) > len(words) && !strings.Contains(cmd.Use, "..."):
		return fmt.Errorf("the argument %q is one too many; usage: %s", args[len(words)], cmd.UseLine())
	default:
		return nil
	}
}

// newCommandGroup returns a command that only has subcommands. It rejects an unknown subcommand, for which
// cobra would print the help and exit with 0.
func newCommandGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: use, Short: short,
		// The flags of a misspelt command are not the error to report.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fmt.Errorf("unknown command %q; see `%s --help`", args[0], cmd.CommandPath())
		},
	}
	group.AddCommand(commands...)
	return group
}

var negativeNumber = regexp.MustCompile(`^-\.?[0-9]`)

// escapeNegativeArgs moves a command's arguments behind "--" if one of them is a negative number, which
// would otherwise be taken for a flag.
func escapeNegativeArgs(root *cobra.Command, args []string) []string {
	cmd, rest, err := root.Find(args)
	if err != nil {
		return args
	}
	path := strings.Fields(cmd.CommandPath())[1:]
	var flags, plain, tail []string
	for i := 0; i < len(rest) && tail == nil; i++ {
		switch arg := rest[i]; {
		case arg == "--":
			tail = rest[i+1:]
		case arg == "-" || !strings.HasPrefix(arg, "-") || negativeNumber.MatchString(arg):
			plain = append(plain, arg)
		case !takesValue(cmd, arg):
			flags = append(flags, arg)
		case i+1 == len(rest):
			return slices.Concat(path, flags, []string{arg}) // Its value is missing, and cobra will say so.
		default:
			flags = append(flags, arg, rest[i+1])
			i++
		}
	}
	if !slices.ContainsFunc(plain, negativeNumber.MatchString) {
		return args
	}
	return slices.Concat(path, flags, []string{"--"}, plain, tail)
}

func takesValue(cmd *cobra.Command, arg string) bool {
	flag := cmd.Flag(strings.TrimPrefix(arg, "--"))
	if len(arg) == 2 {
		flag = cmd.Flags().ShorthandLookup(arg[1:])
	}
	return flag != nil && flag.NoOptDefVal == ""
}

// valueArg reads a VALUE argument.
type valueArg struct {
	isString bool
}

const valueHelp = "VALUE is JSON, or with --string any text. A VALUE of - is read from standard input."

func (v *valueArg) addFlags(cmd *cobra.Command) {
	cmd.Long = cmd.Short + ".\n\n" + valueHelp
	cmd.Flags().BoolVar(&v.isString, "string", false, "store VALUE as a JSON string")
}

func (v *valueArg) read(cmd *cobra.Command, arg string) (json.RawMessage, error) {
	text := []byte(arg)
	if arg == "-" {
		var err error
		if text, err = readStdin(cmd); err != nil {
			return nil, err
		}
	}
	if !utf8.Valid(text) {
		return nil, errors.New("InvalidRequest: the value is not valid UTF-8")
	}
	if v.isString {
		return marshalCompactJSON(string(text))
	}
	var value json.RawMessage
	if err := json.Unmarshal(text, &value); err != nil {
		return nil, fmt.Errorf("InvalidRequest: the value is not JSON (%w); to store plain text, add --string", err)
	}
	return value, nil
}

func readStdin(cmd *cobra.Command) ([]byte, error) {
	var text bytes.Buffer
	if err := copyInterruptibly(cmd.Context(), &text, io.LimitReader(cmd.InOrStdin(), wire.MaxRequestBytes+1)); err != nil {
		return nil, err
	}
	if text.Len() > wire.MaxRequestBytes {
		return nil, fmt.Errorf("ItemValueSizeTooLarge: standard input is longer than %d bytes, the limit for a request", wire.MaxRequestBytes)
	}
	return bytes.TrimPrefix(text.Bytes(), []byte("\ufeff")), nil // Windows tools start with a byte order mark.
}

// copyInterruptibly copies until EOF or until ctx ends. A read cannot be cancelled, so its goroutine then runs
// until the process exits.
func copyInterruptibly(ctx context.Context, to io.Writer, from io.Reader) error {
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(to, from)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		return err
	}
}
