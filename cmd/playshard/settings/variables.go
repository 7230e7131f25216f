package settings

import (
	"regexp"
	"strings"

	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/v2"
)

// serviceLink matches the NAME=value that Kubernetes and Docker put into a container for each service.
var serviceLink = regexp.MustCompile(`^\w*(_SERVICE_(HOST|PORT\w*)=|_PORT_\d+_(TCP|UDP|SCTP)\w*=|_PORT=(tcp|udp|sctp)://)`)

// IsExplicitlySet reports whether a variable was set on purpose: it is not blank, and does not describe a service.
func IsExplicitlySet(name, value string) bool {
	return strings.TrimSpace(value) != "" && !serviceLink.MatchString(name+"="+value)
}

// FormatVariableName returns the name of a flag's variable.
func FormatVariableName(prefix, flag string) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func (s Sources) newEnvProvider() koanf.Provider {
	return env.Provider("", env.Opt{
		Prefix:      s.Prefix,
		EnvironFunc: s.Environ,
		TransformFunc: func(name, value string) (string, any) {
			if !IsExplicitlySet(name, value) {
				return "", nil
			}
			return normalizeFlagName(strings.TrimPrefix(name, s.Prefix)), setting{Text: value, Origin: "$" + name}
		},
	})
}
