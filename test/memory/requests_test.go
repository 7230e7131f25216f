package memory

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/node/memlimit"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const (
	storePath = "/cloud/v2/universes/1/memory-store"
	// elementCount is what fits in 4 MB, at two bytes each.
	elementCount = 2_000_000
)

// withEmptyElements returns message with elementCount empty elements in a list, which only its receiver decodes.
func withEmptyElements[M proto.Message](message M, list protoreflect.Name) M {
	field := message.ProtoReflect().Descriptor().Fields().ByName(list)
	wireType := protowire.BytesType
	if field.Kind() == protoreflect.Int64Kind {
		wireType = protowire.VarintType
	}
	message.ProtoReflect().SetUnknown(bytes.Repeat(append(protowire.AppendTag(nil, field.Number(), wireType), 0), elementCount))
	return message
}

func testLongLists(t *testing.T, n node) {
	ctx, multiSet := t.Context(), withEmptyElements(&pb.MultiSetRequest{Universe: 1, Name: "m"}, "entries")
	callREST := func(path, body string) error {
		status, text := n.callREST(t, http.MethodPost, storePath+path, body)
		require.Equal(t, http.StatusBadRequest, status, text)
		return pb.Invalidf("%s", text)
	}
	jsonList := "[" + strings.Repeat("0,", elementCount) + "0]"
	for name, call := range map[string]func() error{
		"entries": func() error {
			_, err := n.store.HashMapMultiSet(ctx, multiSet)
			return err
		},
		"keys": func() error {
			_, err := n.store.HashMapMultiGet(ctx, withEmptyElements(&pb.BatchGetRequest{Universe: 1, Name: "m"}, "keys"))
			return err
		},
		"user ids": func() error {
			_, err := pb.NewDataStoreClient(n.Conn(0)).Set(ctx, withEmptyElements(&pb.SetEntryRequest{Universe: 1}, "user_ids"))
			return err
		},
		"frame": func() error {
			stream, err := n.store.Stream(ctx)
			require.NoError(t, err)
			require.NoError(t, stream.Send(&pb.CallFrame{Calls: []*pb.Call{{Id: 7, Request: &pb.Call_HashMapMultiSet{HashMapMultiSet: multiSet}}}}))
			require.NoError(t, stream.CloseSend())
			frame, err := stream.Recv()
			require.NoError(t, err)
			require.EqualValues(t, 7, frame.Replies[0].Id)
			return frame.Replies[0].GetError()
		},
		"restore": func() error {
			stream, err := n.Conn(0).NewStream(ctx, &grpcStream, pb.Admin_Restore_FullMethodName)
			require.NoError(t, err)
			require.NoError(t, stream.SendMsg(&pb.BackupPart{Part: &pb.BackupPart_Items{Items: withEmptyElements(&pb.BackupItems{}, "data")}}))
			return stream.RecvMsg(&pb.Done{})
		},
		"REST items": func() error { return callREST("/hash-maps/m/items:multiSet", `{"items":`+jsonList+`}`) },
		"REST keys":  func() error { return callREST("/hash-maps/m/items:multiGet", `{"keys":`+jsonList+`}`) },
	} {
		var err error
		allocatedBytes := measureAllocatedBytes(func() { err = call() })
		require.Equal(t, pb.Status_InvalidRequest, pb.ErrorFrom(err).Status, "%s: %v", name, err)
		require.Less(t, allocatedBytes, int64(48<<20), name)
	}
}

func testLargeRequests(t *testing.T, n node) {
	const callCount, paddingBytes = 12, 2 << 20
	read := &pb.ReadRequest{Universe: 1, Name: "q", Count: 1, WaitMs: -1}
	read.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 1000, protowire.BytesType), make([]byte, paddingBytes)))
	var calls errgroup.Group
	for range callCount {
		calls.Go(func() error {
			_, err := n.store.QueueRead(t.Context(), read)
			return err
		})
	}
	testutil.WaitUntilTrue(t, "some calls wait to be read", func() bool { return n.readPart(t, "calls") > callCount*memlimit.CallBytes })
	require.LessOrEqual(t, n.readPart(t, "requests"), int64(requestPoolBytes))

	for range callCount {
		_, err := n.store.QueueAdd(t.Context(), &pb.AddRequest{Universe: 1, Name: "q", Value: "1"})
		require.NoError(t, err, "a small call does not wait behind them")
	}
	require.NoError(t, calls.Wait())
}
