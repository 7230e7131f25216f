package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/cluster/settingerr"
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,62}$`)

// Check returns the errors that can be detected without opening a port or a directory.
func (c Config) Check() error { return c.applyDefaults().validate() }

func (c Config) validate() error {
	switch {
	case !validName.MatchString(c.Name):
		return settingerr.Invalidf("name", "node name %q must be 1 to 63 lower-case letters, digits, dots and dashes, and start with a letter or digit", c.Name)
	case c.Dir == "":
		return settingerr.Invalidf("dir", "a node needs a data directory")
	case c.AdminKey == nil:
		return errors.New("a node needs a source for the admin key")
	case c.Founders < 0 || c.Founders > MaxFounders:
		return settingerr.Invalidf("founders", "founders is %d; it must be 1 to %d", c.Founders, MaxFounders)
	case c.Partitions < 1 || c.Partitions > MaxPartitions:
		return settingerr.Invalidf("partitions", "partitions is %d; it must be 1 to %d", c.Partitions, MaxPartitions)
	case c.MemoryGroups < 0 || c.MemoryGroups > c.Partitions:
		return settingerr.Invalidf("memory-groups", "memory groups is %d; it must be 1 to the number of partitions, %d", c.MemoryGroups, c.Partitions)
	case c.DurableGroups < 0 || c.DurableGroups > c.Partitions:
		return settingerr.Invalidf("durable-groups", "durable groups is %d; it must be 1 to the number of partitions, %d", c.DurableGroups, c.Partitions)
	case c.HeartbeatTimeout < 10*time.Millisecond:
		return settingerr.Invalidf("heartbeat-timeout", "heartbeat timeout is %s; it must be at least 10ms", c.HeartbeatTimeout)
	case c.ProbeInterval < 10*time.Millisecond:
		return fmt.Errorf("probe interval is %s; it must be at least 10ms", c.ProbeInterval)
	case c.ReplaceAfter < 0:
		return settingerr.Invalidf("replace-after", "replace-after is %s; it must be positive", c.ReplaceAfter)
	case c.MemoryLimit < 0:
		return settingerr.Invalidf("memory-limit", "memory limit is %d; it must be positive, or 0 to derive it from the machine", c.MemoryLimit)
	}
	return cmp.Or(c.checkAddresses(), c.checkSecurity(), CheckAlertWebhook(c.AlertWebhook))
}

// CheckAlertWebhook fails for an invalid Config.AlertWebhook. The error omits the URL, which is a secret.
func CheckAlertWebhook(webhook string) error {
	if webhook == "" {
		return nil
	}
	if u, err := url.Parse(webhook); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("the alert webhook must be an http or https URL")
	}
	return nil
}

func (c Config) checkAddresses() (err error) {
	for _, address := range c.Addresses.List() {
		err = cmp.Or(err, settingerr.Wrap(listen.CheckAddress(address, true), "bind"))
	}
	advertised := slices.DeleteFunc(c.Advertised.List(), func(address string) bool { return address == "" })
	for _, address := range advertised {
		err = cmp.Or(err, settingerr.Wrap(listen.CheckAddress(address, false), "advertise", "advertise-grpc", "advertise-http"))
	}
	for _, address := range c.Join {
		err = cmp.Or(err, settingerr.Wrap(listen.CheckAddress(address, false), "join"))
	}
	return err
}

var errNoSecret = errors.New("a node that has peers or is off loopback needs the cluster secret; give --secret-file or set $PLAYSHARD_SECRET")

func (c Config) checkSecurity() error {
	for _, address := range []string{c.Addresses.GRPC, c.Addresses.HTTP} {
		if c.TLS == nil && !c.AllowPlaintext && !listen.IsLoopback(address) {
			return settingerr.Invalidf("bind", "%s is not on loopback, so API keys would cross the network in plain text; give --tls-cert and --tls-key, or --allow-plaintext", address)
		}
	}
	if c.Secret != "" {
		_, err := peertls.ParseSecret(c.Secret)
		return err
	}
	mayGenerateSecret := c.isStandalone() && listen.IsLoopback(c.Addresses.Peer) && listen.IsLoopback(c.Addresses.Gossip)
	if !mayGenerateSecret && !c.hasSecretFile() {
		return errNoSecret
	}
	return nil
}

func (c Config) isStandalone() bool { return len(c.Join) == 0 && c.Founders == 1 }

func (c Config) getSecretPath() string { return filepath.Join(c.Dir, peertls.SecretFile) }

func (c Config) hasSecretFile() bool {
	_, err := os.Stat(c.getSecretPath())
	return err == nil
}
