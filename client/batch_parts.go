package client

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// batchPart is the keys of a batch that one node leads. It is a call of its own, with its own write id and retries.
type batchPart struct {
	leader  *endpoint
	indexes []int         // Of its keys in the batch.
	marker  *pb.BatchPart // Nil if it is the whole batch.
	call    pb.Call

	reply *pb.Reply
	err   error
}

func newUnsplitBatch(keyCount int) []batchPart {
	indexes := make([]int, keyCount)
	for i := range indexes {
		indexes[i] = i
	}
	return []batchPart{{indexes: indexes}}
}

// splitBatch groups keys by their leaders, so that no node has to forward one.
func (h *handle) splitBatch(keys []string) []batchPart {
	if h.kind != pb.Kind_HASH_MAP || len(keys) < 2 || len(keys) > pb.MaxBatchKeys {
		return newUnsplitBatch(len(keys))
	}
	groups := h.client.nodes.routes.Load().partitionGroups
	parts := make([]batchPart, 0, 3)
	for i, key := range keys {
		leader := h.client.nodes.selectEndpoint(int(groups[partition.Of(len(groups), h.universe, h.scope, h.kind, h.name, key)]))
		partIndex := 0
		for partIndex < len(parts) && parts[partIndex].leader != leader {
			partIndex++
		}
		if partIndex == len(parts) {
			parts = append(parts, batchPart{leader: leader, indexes: make([]int, 0, len(keys)-i)})
		}
		parts[partIndex].indexes = append(parts[partIndex].indexes, i)
	}
	for i := 0; len(parts) > 1 && i < len(parts); i++ {
		parts[i].marker = &pb.BatchPart{BatchKeys: uint32(len(keys)), Continuation: i > 0}
	}
	return parts
}

func selectElements[T any](all []T, indexes []int) []T {
	selected := make([]T, len(indexes))
	for i, index := range indexes {
		selected[i] = all[index]
	}
	return selected
}

// sendParts sends the parts concurrently. If all of them fail, it returns an error. Otherwise it calls onResult for each
// key, with its response or its error. onResult must not keep the response.
func (c *Client) sendParts(ctx context.Context, parts []batchPart, onResult func(index int, response *pb.MultiResponse_Result, err error)) error {
	var otherParts sync.WaitGroup
	for i := 1; i < len(parts); i++ {
		otherParts.Go(func() { parts[i].reply, parts[i].err = c.Do(ctx, &parts[i].call) })
	}
	parts[0].reply, parts[0].err = c.Do(ctx, &parts[0].call)
	otherParts.Wait()
	if err := findBatchError(parts); err != nil {
		return err
	}
	for i := range parts {
		p := &parts[i]
		if p.err != nil {
			for _, index := range p.indexes {
				onResult(index, nil, p.err)
			}
			continue
		}
		// The node had to forward a key to a leader that this client can reach, so the placement has changed.
		if actual := c.nodes.routes.Load().byName[p.reply.Leader]; actual != nil && actual.up.Load() {
			actual.requestRefresh()
		}
		for j, response := range p.reply.GetMulti().GetResults() {
			if response.Error != nil {
				onResult(p.indexes[j], nil, newError(response.Error))
			} else {
				onResult(p.indexes[j], response, nil)
			}
		}
		recycleReply(p.reply)
	}
	return nil
}

// findBatchError returns nil if any part has a reply. It prefers an error whose outcome is unknown, because any other
// tells the caller that nothing was written.
func findBatchError(parts []batchPart) (err error) {
	for i := range slices.Backward(parts) {
		if parts[i].err == nil {
			return nil
		}
		if !errors.Is(err, ErrOutcomeUnknown) {
			err = parts[i].err
		}
	}
	return err
}
