package cli

import (
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var (
	integerType  = regexp.MustCompile(`^u?int`)
	leadingZeros = regexp.MustCompile(`(^|,)([+-]?)0+(\d)`)
)

// forceDecimalFlags makes the integer flags of cmd and its subcommands parse 010 as 10. pflag parses it as
// octal, which would select another universe or user.
func forceDecimalFlags(cmd *cobra.Command) {
	wrap := func(flag *pflag.Flag) {
		if _, parsed := flag.Value.(parsedFlag); !parsed && integerType.MatchString(flag.Value.Type()) {
			flag.Value = decimalFlag{flag.Value}
		}
	}
	cmd.Flags().VisitAll(wrap)
	cmd.PersistentFlags().VisitAll(wrap)
	for _, child := range cmd.Commands() {
		forceDecimalFlags(child)
	}
}

type decimalFlag struct{ pflag.Value }

func (f decimalFlag) Set(text string) error {
	return f.Value.Set(leadingZeros.ReplaceAllString(text, "$1$2$3"))
}
