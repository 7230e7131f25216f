package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// convertEntry returns the JSON form of e. It has value, userIds and metadata only if e has a value.
func convertEntry(e *pb.Entry) object {
	result := object{
		"scope": e.GetScope(), "key": e.GetKey(), "version": e.GetVersion(), "deleted": e.GetDeleted(),
		"createdAtMs": e.GetCreatedAtMs(), "updatedAtMs": e.GetUpdatedAtMs(), "valueBytes": e.GetValueBytes(),
	}
	if e.GetValue() != "" {
		result["value"], result["metadata"] = json.RawMessage(e.Value), json.RawMessage(cmp.Or(e.Metadata, "{}"))
		result["userIds"] = append([]int64{}, e.UserIds...)
	}
	return result
}

type absentVersionError struct{ absentError }

func (e absentVersionError) Error() string {
	return fmt.Sprintf("%q keeps no such version of key %q", e.name, e.key)
}

func newEntryGetCommand() *cobra.Command {
	var m pb.GetEntryRequest
	cmd := newScopedCommand("get NAME KEY", "Print a key's value; the exit status is 2 if it is absent", func(ctx context.Context, s *storeCall) error {
		m.Universe, m.Store, m.Scope, m.Key = s.universe, s.args[0], s.scope, s.args[1]
		reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_Get{Get: &m}})
		if err != nil {
			return err
		}
		entry := reply.GetEntry().GetEntry()
		if entry.GetValue() == "" && (m.Version != "" || m.AtMs != nil) {
			return absentVersionError{absentError{s.args[0], s.args[1]}}
		}
		if entry.GetValue() == "" {
			return absentError{s.args[0], s.args[1]}
		}
		return s.printLine(convertEntry(entry), "%s", entry.Value)
	})
	addTextFlag(cmd, "version", "id", "read this version", &m.Version)
	addTimeFlag(cmd, "at", "read the version that was current at this time", func(ms int64) { m.AtMs = &ms })
	cmd.MarkFlagsMutuallyExclusive("version", "at")
	return cmd
}

func addKeyInfoFlags(cmd *cobra.Command, userIDs *[]int64, metadata *string) {
	cmd.Flags().Int64SliceVar(userIDs, "user-id", nil, "a user whose data the entry holds; up to 4. A write without any erases them")
	addTextFlag(cmd, "metadata", "json", "a JSON object to keep beside the value. A write without one erases it", metadata)
}

func newEntrySetCommand() *cobra.Command {
	var arg valueArg
	var m pb.SetEntryRequest
	cmd := newScopedCommand("set NAME KEY VALUE", "Store a value, with its user ids and metadata", func(ctx context.Context, s *storeCall) error {
		value, err := arg.read(s.cmd, s.args[2])
		if err != nil {
			return err
		}
		m.Universe, m.Store, m.Scope, m.Key, m.Value = s.universe, s.args[0], s.scope, s.args[1], string(value)
		reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_Set{Set: &m}})
		if err != nil {
			return err
		}
		entry := reply.GetEntry().GetEntry()
		return s.printLine(convertEntry(entry), "Stored %q as version %s.", s.args[1], entry.GetVersion())
	})
	cmd.Example = `  playshard datastore set players ana '{"coins":100}' --user-id 7 --metadata '{"schema":2}'`
	arg.addFlags(cmd)
	addKeyInfoFlags(cmd, &m.UserIds, &m.Metadata)
	addTextFlag(cmd, "if-version", "id", "write only if this is the key's latest version", &m.IfVersion)
	cmd.Flags().BoolVar(&m.MustNotExist, "if-absent", false, "write only if the key has no value")
	cmd.MarkFlagsMutuallyExclusive("if-version", "if-absent")
	return cmd
}

func newEntryIncrementCommand() *cobra.Command {
	var m pb.IncrementEntryRequest
	cmd := newScopedCommand("increment NAME KEY [DELTA]", "Add 1, or DELTA, to an integer and print the sum", func(ctx context.Context, s *storeCall) (err error) {
		m.Universe, m.Store, m.Scope, m.Key = s.universe, s.args[0], s.scope, s.args[1]
		if m.Delta, err = s.parseDelta(); err != nil {
			return err
		}
		reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_Increment{Increment: &m}})
		if err != nil {
			return err
		}
		entry := reply.GetEntry().GetEntry()
		return s.printLine(convertEntry(entry), "%s", entry.GetValue())
	})
	addKeyInfoFlags(cmd, &m.UserIds, &m.Metadata)
	return cmd
}

func removeEntry(ctx context.Context, s *storeCall) error {
	reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_Remove{Remove: &pb.RemoveEntryRequest{
		Universe: s.universe, Store: s.args[0], Scope: s.scope, Key: s.args[1], OmitValue: true,
	}}})
	return s.printRemoveResult(reply.GetEntry().GetEntry() != nil, err)
}

func removeVersion(ctx context.Context, s *storeCall) error {
	_, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_RemoveVersion{RemoveVersion: &pb.RemoveVersionRequest{
		Universe: s.universe, Store: s.args[0], Scope: s.scope, Key: s.args[1], Version: s.args[2],
	}}})
	if err != nil {
		return err
	}
	return s.printLine(object{}, "Removed that version of %q, if it was kept.", s.args[1])
}

// formatEntrySize shows the size of a version's value.
func formatEntrySize(e *pb.Entry) string {
	if e.Deleted {
		return "removed"
	}
	return fmt.Sprint(e.ValueBytes)
}

func newEntryListCommand() *cobra.Command {
	var p paging
	var showDeleted bool
	m := pb.ListEntriesRequest{Fill: true, MustExist: true}
	cmd := newScopedCommand("list NAME", "List a store's keys", func(ctx context.Context, s *storeCall) error {
		m.Universe, m.Store, m.Scope, m.Count, m.ExcludeDeleted = s.universe, s.args[0], s.scope, p.count, !showDeleted
		l := newListing("SCOPE", "KEY", "UPDATED", "BYTES")
		return p.fetchAndPrint(&s.output, "entries", l, func(token string) (string, error) {
			m.PageToken = token
			reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_ListKeys{ListKeys: &m}})
			for _, e := range reply.GetEntries().GetEntries() {
				l.add(convertEntry(e), e.Scope, e.Key, formatTime(e.UpdatedAtMs), formatEntrySize(e))
			}
			return reply.GetEntries().GetNextPageToken(), err
		})
	})
	p.addFlagsWithMaxCount(cmd, pb.MaxKeyPage)
	cmd.Flags().StringVar(&m.Prefix, "prefix", "", "list only the keys that start with this; with --all-scopes, it is matched against scope/key")
	cmd.Flags().BoolVar(&m.AllScopes, "all-scopes", false, "list every scope")
	cmd.Flags().BoolVar(&showDeleted, "show-deleted", false, "list removed keys too")
	cmd.MarkFlagsMutuallyExclusive("scope", "all-scopes")
	return cmd
}

func newVersionsCommand() *cobra.Command {
	var p paging
	m := pb.ListVersionsRequest{MustExist: true}
	cmd := newScopedCommand("versions NAME KEY", "List the versions of a key that are kept", func(ctx context.Context, s *storeCall) error {
		m.Universe, m.Store, m.Scope, m.Key, m.Count = s.universe, s.args[0], s.scope, s.args[1], p.count
		l := newListing("VERSION", "WRITTEN", "BYTES")
		return p.fetchAndPrint(&s.output, "versions", l, func(token string) (string, error) {
			m.PageToken = token
			reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_ListVersions{ListVersions: &m}})
			for _, e := range reply.GetEntries().GetEntries() {
				l.add(convertEntry(e), e.Version, formatTime(e.UpdatedAtMs), formatEntrySize(e))
			}
			return reply.GetEntries().GetNextPageToken(), err
		})
	})
	p.addFlagsWithMaxCount(cmd, pb.MaxVersionPage)
	cmd.Flags().BoolVar(&m.Descending, "descending", false, "start from the newest")
	addTimeFlag(cmd, "from", "leave out what was written before this", func(ms int64) { m.MinMs = ms })
	addTimeFlag(cmd, "to", "leave out what was written after this", func(ms int64) { m.MaxMs = ms })
	return cmd
}
