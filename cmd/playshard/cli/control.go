package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// unaryTimeout bounds each call of the commands that do not go through the Go client.
	unaryTimeout = 20 * time.Second
	// recoverTimeout replaces it for Recover, which may wait a minute for the coordinator's next epoch.
	recoverTimeout = 90 * time.Second
)

// controlCall holds the arguments, output and clients of a command that uses the Control or Browser service.
type controlCall struct {
	output
	args    []string
	control pb.ControlClient
	browser pb.BrowserClient
	store   pb.MemoryStoreClient
}

// newControlCommand returns a command that connects, and then runs.
func newControlCommand(use, short string, run func(context.Context, *controlCall) error) *cobra.Command {
	var a controlCall
	return newConnectedCommand(use, short, &a.output, func(ctx context.Context, conn errorMappingConn, args []string) error {
		a.args, a.control, a.browser, a.store = args, pb.NewControlClient(conn), pb.NewBrowserClient(conn), pb.NewMemoryStoreClient(conn)
		return run(ctx, &a)
	})
}

func newConnectedCommand(use, short string, o *output, run func(context.Context, errorMappingConn, []string) error) *cobra.Command {
	var t target
	cmd := &cobra.Command{Use: use, Short: short, Args: validateArgs}
	t.addFlags(cmd)
	o.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		conn, err := t.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		o.bindStreams(cmd)
		return run(cmd.Context(), errorMappingConn{conn, &t}, args)
	}
	return cmd
}

// errorMappingConn limits the time of each call, and converts its error to a message for the user.
type errorMappingConn struct {
	*grpc.ClientConn
	target *target
}

func (c errorMappingConn) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	timeout := unaryTimeout
	if method == pb.Control_Recover_FullMethodName {
		timeout = recoverTimeout
	}
	callCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var remote peer.Peer
	err := c.ClientConn.Invoke(callCtx, method, request, reply, append(opts, grpc.Peer(&remote))...)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case remote.Addr == nil && pb.ErrorFrom(err).Retryable():
		return c.target.newUnreachableError()
	case errors.Is(callCtx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the node at %s did not respond in %s; a change may still take effect", remote.Addr, timeout)
	default:
		return pb.ErrorFrom(err)
	}
}
