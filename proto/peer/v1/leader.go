package peerv1

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// NewNotLeaderError returns the error for a request that only the coordinator's leader
// serves. Nothing was done. leader is the node to ask instead, or empty.
func NewNotLeaderError(leader string) error {
	plain := status.New(codes.Unavailable, "this node does not lead the coordinator")
	detailed, err := plain.WithDetails(&Result{Code: Code_NOT_LEADER, Leader: leader})
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

// GetLeaderHint reports whether err came from NewNotLeaderError, and the node that it named.
func GetLeaderHint(err error) (leader string, ok bool) {
	for _, detail := range status.Convert(err).Details() {
		if result, ok := detail.(*Result); ok {
			return result.Leader, true
		}
	}
	return "", false
}
