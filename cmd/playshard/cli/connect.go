package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/cmd/playshard/settings"
	"github.com/playshard/playshard/proto/wire"
)

// target is the cluster that a command connects to.
type target struct {
	dir, addr, apiKey string
	tls               tlsFlags
}

// addFlags adds --dir, --addr, --api-key and the TLS flags to a command and those under it. The
// environment is read later, so that --help never shows a key.
func (t *target) addFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	settings.AddPathFlag(flags, &t.dir, "dir", "", "directory of a local cluster (default $PLAYSHARD_DIR or "+local.DefaultDir+")")
	flags.StringVar(&t.addr, "addr", "", "gRPC host:port of one or more nodes, with commas between (default $PLAYSHARD_ADDR)")
	flags.StringVar(&t.apiKey, "api-key", "", "API key (default $PLAYSHARD_API_KEY or the local cluster's)")
	t.tls.addFlags(cmd)
}

// getAddresses returns the addresses that were given, if any were.
func (t *target) getAddresses() string {
	if t.addr == "" && t.dir == "" {
		return os.Getenv("PLAYSHARD_ADDR")
	}
	return t.addr
}

// loadTLSConfig returns nil for plain text.
func (t *target) loadTLSConfig() (*tls.Config, error) {
	return t.tls.loadConfig(t.getAddresses() != "")
}

// resolve returns the node addresses and the API key. A flag takes precedence over the environment, and an
// address over a directory.
func (t *target) resolve() (addrs []string, apiKey string, err error) {
	apiKey = cmp.Or(t.apiKey, os.Getenv("PLAYSHARD_API_KEY"))
	addr := t.getAddresses()
	if addr != "" {
		if addrs, err = splitAddrs(addr); err != nil || apiKey != "" {
			return addrs, apiKey, err
		}
		if t.dir == "" { // The local cluster's admin key goes to other addresses only on request.
			return nil, "", errors.New("an address needs an API key: give --api-key or set PLAYSHARD_API_KEY")
		}
	}
	dir, err := resolveClusterDir(t.dir)
	if err != nil {
		return nil, "", err
	}
	info, err := local.ReadInfo(dir)
	if errors.Is(err, os.ErrNotExist) || err == nil && len(info.Nodes) == 0 {
		return nil, "", fmt.Errorf("no cluster runs in %s: start one with `playshard dev`, or give --dir, or --addr and --api-key", dir)
	}
	if addr == "" {
		for _, node := range info.Nodes {
			addrs = append(addrs, node.GRPC)
		}
	}
	return addrs, cmp.Or(apiKey, info.APIKey), err
}

// resolveClusterDir returns the directory of a local cluster: from --dir, $PLAYSHARD_DIR or the default.
func resolveClusterDir(flagValue string) (string, error) {
	dir, err := resolvePath(flagValue, "PLAYSHARD_DIR", os.Getenv)
	return cmp.Or(dir, local.DefaultDir), err
}

// resolvePath returns the value of a path flag or, if that is empty, of a variable.
func resolvePath(flagValue, variable string, getenv func(string) string) (string, error) {
	if flagValue != "" {
		return flagValue, nil
	}
	path, err := settings.ExpandHome(getenv(variable))
	if err != nil {
		return "", fmt.Errorf("$%s: %w", variable, err)
	}
	return path, nil
}

func splitAddrs(list string) ([]string, error) {
	addrs := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	for _, addr := range addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil || strings.Contains(addr, "/") {
			return nil, fmt.Errorf("the address %q is not a host:port, such as 127.0.0.1:7400", addr)
		}
	}
	return addrs, nil
}

// dial returns a connection to the first reachable node, which sends the API key with each call. The caller
// closes it.
func (t *target) dial() (*grpc.ClientConn, error) {
	addrs, apiKey, err := t.resolve()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := t.loadTLSConfig()
	if err != nil {
		return nil, err
	}
	var state resolver.State
	for _, addr := range addrs {
		address := resolver.Address{Addr: addr}
		if tlsConfig != nil {
			address.ServerName = cmp.Or(tlsConfig.ServerName, addr)
		}
		state.Addresses = append(state.Addresses, address)
	}
	nodes := manual.NewBuilderWithScheme("playshard")
	nodes.InitialState(state)
	return grpc.NewClient("playshard:///"+addrs[0], append(wire.DialOptions(),
		grpc.WithResolvers(nodes), wire.WithTLS(tlsConfig), wire.WithAPIKey(apiKey))...)
}

// newUnreachableError returns the error for a cluster in which no node responds.
func (t *target) newUnreachableError() error {
	addrs, _, err := t.resolve()
	if err != nil {
		return err
	}
	return t.explainTLSMismatch(fmt.Errorf("no node answers at %s: is the cluster running? `playshard dev` starts one", strings.Join(addrs, ", ")))
}

// explainTLSMismatch returns an error that names the TLS flag to change, or fallback if TLS is not the cause.
func (t *target) explainTLSMismatch(fallback error) error {
	addrs, addressErr := splitAddrs(t.getAddresses())
	tlsConfig, flagsErr := t.loadTLSConfig()
	if addressErr != nil || flagsErr != nil {
		return fallback
	}
	return cmp.Or(diagnoseTLS(addrs, tlsConfig), fallback)
}
