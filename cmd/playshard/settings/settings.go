// Package settings lets a command's flags also come from the environment and from a YAML file.
package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"
)

// ConfigFlag names the file. A variable may set it, but the file may not.
const ConfigFlag = "config"

// Sources says where flags may come from besides the command line.
type Sources struct {
	// Prefix starts each variable: with "APP_", the flag log-level is $APP_LOG_LEVEL.
	Prefix string
	// Environ returns the variables, as os.Environ does.
	Environ func() []string
	// FlagOnly has the flags that only the command line may give.
	FlagOnly []string
	// Shadowed has the flags whose value in the file is to be ignored.
	Shadowed []string
	// Hints say what to do about names that are not settings.
	Hints map[string]string
}

// Origins maps each flag that was set to its source: "--port", "$APP_PORT" or "app.yaml, line 3".
type Origins map[string]string

// setting is a value before its flag has parsed it. koanf copies only exported fields.
type setting struct {
	Text, Origin string
	IsList       bool
}

// Apply sets the flags that the command line left out: from a variable, or else from the file. An
// error names the setting and its origin. It never has the value, which may be a misplaced secret.
func (s Sources) Apply(flags *pflag.FlagSet) (Origins, error) {
	merged, err := s.mergeSources(flags)
	if err != nil {
		return nil, err
	}
	origins := Origins{}
	flags.Visit(func(flag *pflag.Flag) { origins[flag.Name] = "--" + flag.Name })
	all := merged.All()
	for _, name := range merged.Keys() {
		given := all[name].(setting)
		switch flag := flags.Lookup(name); {
		case flag == nil:
			err = s.newUnknownSettingError(name)
		case slices.Contains(s.FlagOnly, name):
			err = fmt.Errorf("--%s can be given only as a flag", name)
		case !flag.Changed:
			origins[name], err = given.Origin, setFlag(flags, flag, given)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", given.Origin, err)
		}
	}
	return origins, nil
}

func (s Sources) mergeSources(flags *pflag.FlagSet) (*koanf.Koanf, error) {
	variables, merged := koanf.New("."), koanf.New(".")
	if err := variables.Load(s.newEnvProvider(), nil); err != nil {
		return nil, err
	}
	path, _ := variables.Get(ConfigFlag).(setting)
	if flag := flags.Lookup(ConfigFlag); flag.Changed {
		path = setting{Text: flag.Value.String(), Origin: "--" + ConfigFlag}
	}
	if path.Text != "" {
		file, err := readFile(path)
		if err != nil {
			return nil, err
		}
		if err := merged.Load(confmap.Provider(file, ""), nil); err != nil {
			return nil, err
		}
	}
	for _, name := range s.Shadowed {
		merged.Delete(name)
	}
	return merged, merged.Merge(variables)
}

func (s Sources) newUnknownSettingError(name string) error {
	hint, ok := s.Hints[name]
	if !ok {
		hint = "--help lists the settings"
	}
	return fmt.Errorf("unknown setting %q; %s", name, hint)
}

// normalizeFlagName turns Log_Level into log-level.
func normalizeFlagName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
}

var (
	boolAliases      = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}
	typeDescriptions = map[string]string{
		"bool":     "true or false",
		"int":      "a whole number",
		"int64":    "a whole number",
		"duration": "a duration with its unit, such as 500ms or 5m",
	}
)

func setFlag(flags *pflag.FlagSet, flag *pflag.Flag, given setting) error {
	kind := flag.Value.Type()
	if given.IsList && kind != "stringSlice" {
		return fmt.Errorf("%s takes one value, not a list", flag.Name)
	}
	text, err := normalizeValue(kind, strings.TrimSpace(given.Text))
	if err = errors.Join(err, flags.Set(flag.Name, text)); err == nil {
		return nil
	}
	if reason, ok := errors.AsType[valueError](err); ok {
		return fmt.Errorf("%s: %w", flag.Name, reason)
	}
	if expected, ok := typeDescriptions[kind]; ok {
		return fmt.Errorf("%s must be %s", flag.Name, expected)
	}
	_, usage := pflag.UnquoteUsage(flag)
	return fmt.Errorf("%s has an invalid value; it is the %s", flag.Name, usage)
}

// normalizeValue converts text to the syntax that a flag of the given kind parses. A number is decimal, even
// 07400.
func normalizeValue(kind, text string) (string, error) {
	switch kind {
	case "bool":
		text = strings.ToLower(text)
		if canonical, ok := boolAliases[text]; ok {
			return canonical, nil
		}
	case "int", "int64":
		n, err := strconv.ParseInt(text, 10, 64)
		return strconv.FormatInt(n, 10), err
	case "stringSlice":
		return strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), ","), nil
	}
	return text, nil
}
