package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/cluster/settingerr"
	"github.com/playshard/playshard/cmd/playshard/settings"
)

// networkFlags say where a node listens, how it is reached, and what secures its ports.
type networkFlags struct {
	bind                                    string
	port                                    int
	advertise, advertiseGRPC, advertiseHTTP string
	join                                    []string
	secretFile, certFile, keyFile           string
	allowPlaintext                          bool
}

func (f *networkFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.bind, "bind", "127.0.0.1", "IP address to listen on; 0.0.0.0 for all")
	flags.IntVar(&f.port, "port", local.DefaultPort, "first of the node's four ports")
	flags.StringVar(&f.advertise, "advertise", "", "`host` at which others reach the node, or host:port if its four ports are mapped (default the bound address)")
	flags.StringVar(&f.advertiseGRPC, "advertise-grpc", "", "`host:port` at which clients reach the gRPC port (default from --advertise)")
	flags.StringVar(&f.advertiseHTTP, "advertise-http", "", "`host:port` at which clients reach the HTTP port (default from --advertise)")
	flags.StringSliceVar(&f.join, "join", nil, "peer host:port (their --port + 2) of other nodes; a name stands for all of its addresses")
	settings.AddPathFlag(flags, &f.secretFile, "secret-file", "", "file with the cluster secret (default $PLAYSHARD_SECRET)")
	settings.AddPathFlag(flags, &f.certFile, "tls-cert", "", "PEM file with the certificate chain of the gRPC and HTTP ports")
	settings.AddPathFlag(flags, &f.keyFile, "tls-key", "", "PEM file with that certificate's key")
	flags.BoolVar(&f.allowPlaintext, "allow-plaintext", false, "serve clients without TLS off loopback")
}

func (f *networkFlags) applyToConfig(cfg *cluster.Config) (err error) {
	switch {
	case f.port < 1 || f.port > listen.MaxPort:
		return settingerr.Invalidf("port", "--port is %d; it must be 1 to %d", f.port, listen.MaxPort)
	case (f.certFile == "") != (f.keyFile == ""):
		return settingerr.Wrap(errors.New("--tls-cert and --tls-key go together"), "tls-cert", "tls-key")
	case f.certFile != "" && f.allowPlaintext:
		return settingerr.Wrap(errors.New("a port serves either TLS or plain text; give --tls-cert or --allow-plaintext, not both"), "tls-cert", "allow-plaintext")
	case f.certFile != "":
		if cfg.TLS, err = peertls.LoadCertificate(f.certFile, f.keyFile, cfg.Logger); err != nil {
			return settingerr.Wrap(redactPath(err, f.keyFile), "tls-cert", "tls-key")
		}
	}
	cfg.Addresses = listen.AddressesFrom(strings.Trim(f.bind, "[]"), f.port)
	cfg.Join, cfg.AllowPlaintext = f.join, f.allowPlaintext
	if cfg.Advertised, err = f.parseAdvertised(); err != nil {
		return err
	}
	cfg.Secret, err = f.readSecret()
	return err
}

func (f *networkFlags) parseAdvertised() (addresses listen.Addresses, err error) {
	if host, port, err := net.SplitHostPort(f.advertise); err == nil {
		first, err := strconv.Atoi(port)
		if err != nil || first < 1 || first > listen.MaxPort {
			return addresses, settingerr.Invalidf("advertise", "--advertise is %q; it must be a host, or host:port with a port of 1 to %d", f.advertise, listen.MaxPort)
		}
		addresses = listen.AddressesFrom(host, first)
	} else if f.advertise != "" {
		addresses = listen.AddressesFrom(strings.Trim(f.advertise, "[]"), f.port)
	}
	addresses.GRPC = cmp.Or(f.advertiseGRPC, addresses.GRPC)
	addresses.HTTP = cmp.Or(f.advertiseHTTP, addresses.HTTP)
	return addresses, nil
}

// readSecret returns the cluster secret from --secret-file or $PLAYSHARD_SECRET. No flag takes the secret
// itself, because process lists are public.
func (f *networkFlags) readSecret() (string, error) {
	if f.secretFile != "" {
		secret, err := peertls.ReadSecret(f.secretFile)
		return secret, settingerr.Wrap(redactPath(err, f.secretFile), "secret-file")
	}
	text := os.Getenv(secretVariable)
	if text == "" {
		return "", nil
	}
	secret, err := peertls.ParseSecret(text)
	if err != nil {
		return "", fmt.Errorf("$PLAYSHARD_SECRET: %w", err)
	}
	return secret, nil
}
