package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/cluster/settingerr"
	"github.com/playshard/playshard/cmd/playshard/settings"
)

const secretVariable = "PLAYSHARD_SECRET"

var serveFlagOnly = []string{"check", "dev-state", "help", "supervised"}

// applySettings fills in the flags that the command line left out. The variables have a prefix of
// their own, because $PLAYSHARD_DIR is the other commands' and $PLAYSHARD_PORT may be Kubernetes's.
func applySettings(flags *pflag.FlagSet) (settings.Origins, error) {
	sources := settings.Sources{
		Prefix:   local.SettingsPrefix,
		Environ:  os.Environ,
		FlagOnly: serveFlagOnly,
		Hints: map[string]string{
			"secret":        "give secret-file or $" + secretVariable,
			"admin-key":     "give admin-key-file",
			"alert-webhook": "give $PLAYSHARD_ALERT_WEBHOOK",
		},
	}
	if os.Getenv(secretVariable) != "" {
		sources.Shadowed = []string{"secret-file"}
	}
	return sources.Apply(flags)
}

// warnOfUnprefixedVariables logs variables that lack the SERVE prefix, such as $PLAYSHARD_NAME. They are not
// errors, since they may belong to the operator's own scripts.
func warnOfUnprefixedVariables(flags *pflag.FlagSet, logger *slog.Logger) {
	flags.VisitAll(func(flag *pflag.Flag) {
		unprefixed := settings.FormatVariableName("PLAYSHARD_", flag.Name)
		if !flag.Changed && flag.Name != "dir" && !slices.Contains(serveFlagOnly, flag.Name) && settings.IsExplicitlySet(unprefixed, os.Getenv(unprefixed)) {
			logger.Warn("ignoring a variable", "variable", unprefixed, "did_you_mean", settings.FormatVariableName(local.SettingsPrefix, flag.Name))
		}
	})
}

// addSettingOrigins appends to a SettingError the flag, variable or file line of each setting that it names.
func addSettingOrigins(err error, given settings.Origins) error {
	settingErr, ok := errors.AsType[*settingerr.Error](err)
	if !ok {
		return err
	}
	var origins []string
	for _, name := range settingErr.Settings {
		if origin, ok := given[name]; ok && (origin != "--"+name || !strings.Contains(err.Error(), origin)) {
			origins = append(origins, name+" is from "+origin)
		}
	}
	if len(origins) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(origins, "; "))
}

// redactPath removes path from the error of a file that cannot be opened, because the user may have given the
// secret itself as the path.
func redactPath(err error, path string) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == path {
		return errors.New(strings.Replace(err.Error(), pathErr.Error(), pathErr.Err.Error(), 1))
	}
	return err
}

func printSettings(cmd *cobra.Command, given settings.Origins) error {
	rows := [][]string{{"SETTING", "VALUE", "FROM"}}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(serveFlagOnly, name) {
			rows = append(rows, []string{name, cmd.Flag(name).Value.String(), given[name]})
		}
	}
	var out output
	out.bindStreams(cmd)
	return out.printTables(nil, rows)
}
