package grpcapi

import (
	"context"
)

// AuthorizeAdmin authorizes a call to a further service on the server from NewServer. The context that it
// returns ends if the key stops being valid, or the router closes.
func AuthorizeAdmin(ctx context.Context) (context.Context, context.CancelFunc, error) {
	session := getSession(ctx)
	if err := session.PermitAdmin(); err != nil {
		return nil, nil, err
	}
	ctx, cancel := session.WithValidKey(ctx)
	return ctx, cancel, nil
}
