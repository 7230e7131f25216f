package routing

import (
	"net/netip"
	"slices"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// APIKey is a key as the request path checks it. It is immutable.
type APIKey struct {
	*pb.ApiKey
	ranges []netip.Prefix
}

func newAPIKey(from *pb.ApiKey) *APIKey {
	key := &APIKey{ApiKey: from}
	for _, cidr := range from.Cidrs {
		prefix, _ := netip.ParsePrefix(cidr) // The coordinator has checked it; a bad one would match nothing.
		key.ranges = append(key.ranges, prefix)
	}
	return key
}

// CoversUniverse reports whether the key may be used in a universe.
func (k *APIKey) CoversUniverse(universe int64) bool {
	return k.Admin || k.AllUniverses || slices.Contains(k.Universes, universe)
}

// HasPermission reports whether the key has permission in the universes that it covers.
func (k *APIKey) HasPermission(permission pb.Permission) bool {
	return k.Admin || slices.Contains(k.Permissions, string(permission))
}

// AllowsAddress reports whether the key may be used from addr.
func (k *APIKey) AllowsAddress(addr netip.Addr) bool {
	return len(k.ranges) == 0 || slices.ContainsFunc(k.ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// CoversEveryStore reports whether the key is not limited to some standard data stores.
func (k *APIKey) CoversEveryStore() bool { return k.Admin || len(k.DataStores) == 0 }

// CoversStore reports whether the key may be used on a standard data store.
func (k *APIKey) CoversStore(name string) bool {
	return k.CoversEveryStore() || slices.Contains(k.DataStores, name)
}
