package admin

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// replicaHash is the summary of one replica at a mark, or the error that prevented it.
type replicaHash struct {
	node string
	*peerv1.ReplicaSummary
	err error
}

// groupHashes has the summaries of a group's replicas at one mark.
type groupHashes struct {
	group    string
	replicas []replicaHash
}

// getFirstSummary returns the first replica's response, or nil if none responded.
func (s groupHashes) getFirstSummary() *peerv1.ReplicaSummary {
	for _, f := range s.replicas {
		if f.err == nil {
			return f.ReplicaSummary
		}
	}
	return nil
}

// hashGroup has every replica watch for a mark before the leader logs it.
func (s *service) hashGroup(ctx context.Context, group *peerv1.Layout_Group) groupHashes {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	mark := &peerv1.GroupMarker{Group: group.Id, Token: rand.Uint64()}
	replicas := make([]replicaHash, len(group.Replicas))
	var watching, hashing sync.WaitGroup
	for i, replica := range group.Replicas {
		watching.Add(1)
		hashing.Go(func() {
			ready := sync.OnceFunc(watching.Done)
			defer ready()
			replicas[i].node = replica.Node
			replicas[i].ReplicaSummary, replicas[i].err = s.hashReplica(ctx, replica.Node, mark, ready)
		})
	}
	watching.Wait()
	if err := s.callLeader(ctx, group, func(leader peerv1.AuditClient) error {
		ctx, cancel := context.WithTimeout(ctx, retryTimeout/2)
		defer cancel()
		_, err := leader.AppendMarker(ctx, mark)
		return err
	}); err != nil {
		cancel(err)
	}
	hashing.Wait()
	return groupHashes{group.Id, replicas}
}

func (s *service) hashReplica(ctx context.Context, node string, mark *peerv1.GroupMarker, watching func()) (summary *peerv1.ReplicaSummary, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	responseTimer := time.AfterFunc(retryTimeout/2, func() { cancel(pb.Unavailablef("its node did not respond within %s", retryTimeout/2)) })
	defer responseTimer.Stop()
	client, err := s.newAuditClient(node)
	if err != nil {
		return nil, err
	}
	stream, err := client.HashReplica(ctx, mark)
	if err != nil {
		return nil, err
	}
	if _, err := stream.Recv(); err != nil {
		return nil, err
	}
	responseTimer.Stop()
	watching()
	return stream.Recv()
}

// compareReplicas describes the group, and what is wrong with it.
func (s groupHashes) compareReplicas() (group *pb.CheckReport_Group, problems []string) {
	first := s.getFirstSummary()
	group = &pb.CheckReport_Group{Id: s.group, Index: first.GetIndex()}
	differ := false
	for _, f := range s.replicas {
		replica := &pb.CheckReport_Replica{Node: f.node}
		group.Replicas = append(group.Replicas, replica)
		if f.err == nil && f.Index != first.Index { // The mark was logged twice, and a snapshot skipped the first.
			f.err = pb.Unavailablef("it was catching up")
		}
		if f.err != nil {
			problems = append(problems, fmt.Sprintf("%s on %s could not be checked: %s", s.group, f.node, pb.ErrorFrom(f.err).Message))
			continue
		}
		replica.Hash = fmt.Sprintf("%016x", f.Hash)
		differ = differ || f.Hash != first.Hash
		for _, space := range f.Spaces {
			if space.UsedBytes != space.RecountedBytes {
				problems = append(problems, fmt.Sprintf("%s on %s counts %d bytes for universe %d (%s), and its items have %d",
					s.group, f.node, space.UsedBytes, space.Universe, space.Scope, space.RecountedBytes))
			}
		}
	}
	if differ {
		problems = append(problems, fmt.Sprintf("the replicas of %s differ at log index %d", s.group, group.Index))
	}
	return group, problems
}
