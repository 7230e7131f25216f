package partition

import pb "github.com/playshard/playshard/proto/playshard/v1"

// OfHub returns the memory-store partition whose leader relays the messages of one scope of a universe.
func OfHub(count int, universe int64, scope pb.Scope) uint32 {
	return Of(count, universe, scope, 0, "", "")
}
