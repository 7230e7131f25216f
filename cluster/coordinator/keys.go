package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	maxKeyUniverses = 64
	maxKeyCIDRs     = 32
	maxKeyStores    = 64
	maxSecretBytes  = 512
	keyIDChars      = 12 // 60 random bits.

	// storePermissions starts the names of the permissions on standard data stores.
	storePermissions = "universe-datastores."
)

// NewSecret returns a random API key secret.
func NewSecret() string { return "psk_" + strings.ToLower(rand.Text()) }

// CheckSecret rejects a secret that is not valid in an HTTP header or in gRPC metadata.
func CheckSecret(secret string) error {
	isNonPrintable := func(r rune) bool { return r <= ' ' || r > '~' }
	if secret == "" || len(secret) > maxSecretBytes || strings.ContainsFunc(secret, isNonPrintable) {
		return pb.Invalidf("secret must be 1 to %d printable ASCII characters, without spaces", maxSecretBytes)
	}
	return nil
}

// newStoredKey gives a key its id, and the hash of its secret.
func newStoredKey(key *pb.ApiKey, secret string) *peerv1.StoredKey {
	key.Id = strings.ToLower(rand.Text()[:keyIDChars])
	hash := sha256.Sum256([]byte(secret))
	return &peerv1.StoredKey{Key: key, SecretSha256: hash[:]}
}

func (c *controlService) CreateKey(ctx context.Context, req *pb.CreateKeyRequest) (*pb.CreateKeyResponse, error) {
	key, err := normalizeKey(req.Key)
	if err != nil {
		return nil, err
	}
	secret := req.Secret
	if secret == "" {
		secret = NewSecret()
	}
	if err := CheckSecret(secret); err != nil {
		return nil, err
	}
	outcome, err := c.proposeCommand(&peerv1.Command{Change: &peerv1.Command_CreateKey{CreateKey: newStoredKey(key, secret)}})
	if err != nil {
		return nil, err
	}
	c.publisher.publishAndWait(ctx)
	return &pb.CreateKeyResponse{Key: outcome.Key, Secret: secret}, nil
}

func (c *controlService) ListKeys(context.Context, *pb.ListKeysRequest) (*pb.ListKeysResponse, error) {
	if err := c.commitBarrier(); err != nil {
		return nil, err
	}
	list := &pb.ListKeysResponse{}
	for _, stored := range c.state.Directory().Keys {
		list.Keys = append(list.Keys, stored.Key)
	}
	return list, nil
}

func (c *controlService) RevokeKey(ctx context.Context, req *pb.RevokeKeyRequest) (*pb.RevokeKeyResponse, error) {
	if err := checkText("id", req.Id, 1); err != nil {
		return nil, err
	}
	if _, err := c.proposeCommand(&peerv1.Command{Change: &peerv1.Command_RevokeKey{RevokeKey: req}}); err != nil {
		return nil, err
	}
	c.publisher.publishAndWait(ctx)
	return &pb.RevokeKeyResponse{}, nil
}

// normalizeKey validates key, and returns the fields that a caller may set, in canonical form.
func normalizeKey(key *pb.ApiKey) (*pb.ApiKey, error) {
	if key == nil {
		return nil, pb.Invalidf("key is required")
	}
	if err := cmp.Or(checkText("key.name", key.Name, 0), checkKeyScope(key), checkKeyStores(key)); err != nil {
		return nil, err
	}
	permissions, err := normalizePermissions(key.Permissions)
	if err != nil {
		return nil, err
	}
	cidrs, err := normalizeCIDRs(key.Cidrs)
	if err != nil {
		return nil, err
	}
	return &pb.ApiKey{
		Name: key.Name, Admin: key.Admin, AllUniverses: key.AllUniverses, ExpiresAtMs: key.ExpiresAtMs,
		Universes: slices.Compact(slices.Sorted(slices.Values(key.Universes))), Permissions: permissions, Cidrs: cidrs,
		DataStores: slices.Compact(slices.Sorted(slices.Values(key.DataStores))),
	}, nil
}

// checkKeyScope rejects a key that permits nothing, and an admin key with restrictions that would have no effect.
func checkKeyScope(key *pb.ApiKey) error {
	switch {
	case key.Admin && len(key.Universes)+len(key.Permissions) > 0:
		return pb.Invalidf("an admin key may do everything in every universe, so key.universes and key.permissions must be empty")
	case key.Admin:
		return nil
	case key.AllUniverses == (len(key.Universes) > 0):
		return pb.Invalidf("give either key.universes or key.all_universes")
	case len(key.Universes) > maxKeyUniverses:
		return pb.Invalidf("key.universes has %d entries; the limit is %d", len(key.Universes), maxKeyUniverses)
	case len(key.Permissions) == 0:
		return pb.Invalidf("key.permissions is empty; give at least one of %s", pb.Permissions())
	}
	for _, id := range key.Universes {
		if err := checkUniverseID("key.universes", id); err != nil {
			return err
		}
	}
	return nil
}

// checkKeyStores rejects a list of stores that would limit nothing.
func checkKeyStores(key *pb.ApiKey) error {
	isStorePermission := func(permission string) bool { return strings.HasPrefix(permission, storePermissions) }
	switch {
	case len(key.DataStores) == 0:
		return nil
	case !slices.ContainsFunc(key.Permissions, isStorePermission):
		return pb.Invalidf("key.data_stores limits only the permissions that start with %s, and the key has none", storePermissions)
	case len(key.DataStores) > maxKeyStores:
		return pb.Invalidf("key.data_stores has %d entries; the limit is %d", len(key.DataStores), maxKeyStores)
	}
	for _, name := range key.DataStores {
		if name == "" || len(name) > maxDataNameBytes || !utf8.ValidString(name) {
			return pb.Invalidf("key.data_stores has %.64q, which is not a name of 1 to %d bytes of UTF-8", name, maxDataNameBytes)
		}
	}
	return nil
}

func normalizePermissions(names []string) ([]string, error) {
	var permissions []string
	for _, name := range names {
		if name == "universe."+string(pb.PermitFlush) { // Roblox's API keys page spells it this way.
			name = string(pb.PermitFlush)
		}
		if !slices.Contains(pb.Permissions(), pb.Permission(name)) {
			return nil, pb.Invalidf("key.permissions has %.64q, which is not one of %s", name, pb.Permissions())
		}
		if !slices.Contains(permissions, name) {
			permissions = append(permissions, name)
		}
	}
	return permissions, nil
}

// normalizeCIDRs takes a bare address as the range of that address alone.
func normalizeCIDRs(texts []string) ([]string, error) {
	if len(texts) > maxKeyCIDRs {
		return nil, pb.Invalidf("key.cidrs has %d entries; the limit is %d", len(texts), maxKeyCIDRs)
	}
	var cidrs []string
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil && addr.Zone() == "" {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil || prefix.Addr().Is4In6() {
			return nil, pb.Invalidf("key.cidrs has %.64q, which is not a range such as 10.0.0.0/8 or 2001:db8::/32", text)
		}
		cidrs = append(cidrs, prefix.Masked().String())
	}
	return cidrs, nil
}
