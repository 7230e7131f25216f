package api

import (
	"cmp"
	"context"
	"slices"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/routing"
)

// ListStructures pages through a space's structures, free of charge.
func (s *Session) ListStructures(ctx context.Context, r *pb.ListStructuresRequest) (*pb.ListStructuresResponse, error) {
	table := s.service.cfg.Routes.Table()
	u, err := s.authorizeUniverse(table, r.GetUniverse(), pb.PermitBrowse)
	if err != nil {
		return nil, err
	}
	op := &peerv1.Op{Verb: peerv1.Verb_STRUCTURES, Billing: peerv1.Op_FREE, Universe: r.Universe, Scope: r.Scope}
	q := newPageQuery(op)
	after, err := q.parseToken(r.PageToken)
	if err := cmp.Or(checkScope(r.Scope), checkCount("count", int64(r.Count), u.Limits.GetPageItems()), err); err != nil {
		return nil, err
	}
	op.Count, op.Kind, op.Name = r.Count, after.GetKind(), after.GetName()

	var parts []*pb.Structure
	more := false
	planOps := func(table *routing.Table) []*peerv1.Op { return copyToGroups(table.MemorySets, op) }
	for _, result := range s.sender.RunOnGroups(ctx, planOps) {
		if err := convertResultToError(op, result); err != nil {
			return nil, err
		}
		parts, more = append(parts, result.Structures...), more || result.Found
	}
	// Every group returned its first Count, so the first Count of them all have all their parts.
	merged := mergeStructures(parts)
	page := &pb.ListStructuresResponse{Structures: merged[:min(len(merged), int(r.Count))]}
	if more || len(merged) > int(r.Count) {
		last := page.Structures[len(page.Structures)-1]
		page.NextPageToken = q.buildToken(&peerv1.Op{Kind: last.Kind, Name: last.Name})
	}
	return page, nil
}

// mergeStructures adds up the parts of each hash map, and puts the structures in order.
func mergeStructures(parts []*pb.Structure) []*pb.Structure {
	order := func(a, b *pb.Structure) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(parts, order)
	var merged []*pb.Structure
	for _, part := range parts {
		if len(merged) == 0 || order(merged[len(merged)-1], part) != 0 {
			merged = append(merged, part)
			continue
		}
		last := merged[len(merged)-1]
		last.Items += part.Items
		last.Bytes += part.Bytes
		last.Partitions = slices.Sorted(slices.Values(append(last.Partitions, part.Partitions...)))
	}
	return merged
}
