package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newDataStoreCommand() *cobra.Command {
	return newCommandGroup("datastore", "Use the data stores, which keep saved data on disk",
		newEntryGetCommand(), newEntrySetCommand(), newEntryIncrementCommand(),
		newScopedCommand("remove NAME KEY", "Remove a key; its versions stay for 30 days", removeEntry),
		newScopedCommand("remove-version NAME KEY VERSION", "Destroy one version of a key", removeVersion),
		newEntryListCommand(), newVersionsCommand(), newStoresCommand(),
		newStoreCommand("delete NAME", "Delete a store; it can be undeleted for 30 days", deleteStore),
		newStoreCommand("undelete NAME", "Bring back a deleted store", undeleteStore),
		newStoreCommand("snapshot", "Keep every entry's current version when it is next replaced; once in a UTC day", takeSnapshot),
		newExportCommand(pb.Kind_DATA_STORE), newImportCommand(pb.Kind_DATA_STORE), newOrderedCommand())
}

// storeCall is the dataCall of a command on a data store. Like REST calls, its calls spend the experience's
// budgets and no game server's.
type storeCall struct {
	*dataCall
	universe int64
	scope    string // Empty unless it was given.
}

func newStoreCommand(use, short string, run func(context.Context, *storeCall) error) *cobra.Command {
	var space namespaceFlags
	cmd := newClientCommand(use, short, &space, func(ctx context.Context, d *dataCall) error {
		return run(ctx, &storeCall{dataCall: d, universe: space.universe})
	})
	space.addUniverseFlag(cmd)
	return cmd
}

// newScopedCommand is newStoreCommand with --scope.
func newScopedCommand(use, short string, run func(context.Context, *storeCall) error) *cobra.Command {
	var scope string
	cmd := newStoreCommand(use, short, func(ctx context.Context, s *storeCall) error {
		s.scope = scope
		return run(ctx, s)
	})
	addTextFlag(cmd, "scope", "name", "the scope within the store (default "+pb.GlobalScope+")", &scope)
	return cmd
}

// addTextFlag adds a string flag that rejects an empty value. An unset shell variable would otherwise select
// the default.
func addTextFlag(cmd *cobra.Command, name, kind, usage string, text *string) {
	addParsedFlag(cmd, name, kind, usage, func(given string) error {
		if *text = given; given == "" {
			return errors.New("it must not be empty")
		}
		return nil
	})
}

func addTimeFlag(cmd *cobra.Command, name, usage string, set func(unixMs int64)) {
	addParsedFlag(cmd, name, "time", usage, func(text string) error {
		t, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("give a time with its zone, such as 2027-01-04T15:00:00Z")
		}
		set(t.UnixMilli())
		return nil
	})
}

func parseInteger(argName, text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, and must be a 64-bit integer, in plain digits", argName, text)
	}
	return n, nil
}

func (s *storeCall) sendCall(ctx context.Context, call *pb.DataCall) (*pb.DataReply, error) {
	reply, err := s.client.Do(ctx, &pb.Call{Request: &pb.Call_Data{Data: call}})
	return reply.GetData(), err
}

// parseDelta returns the DELTA that follows NAME and KEY, or 1.
func (s *storeCall) parseDelta() (int64, error) {
	if len(s.args) < 3 {
		return 1, nil
	}
	return parseInteger("DELTA", s.args[2])
}

func (s *storeCall) printRemoveResult(found bool, err error) error {
	switch {
	case err != nil:
		return err
	case found:
		return s.printLine(object{"removed": true}, "Removed %q.", s.args[1])
	default:
		return s.printLine(object{"removed": false}, "There was no key %q.", s.args[1])
	}
}

func newStoresCommand() *cobra.Command {
	var p paging
	var m pb.ListStoresRequest
	cmd := newStoreCommand("stores", "List a universe's standard stores", func(ctx context.Context, s *storeCall) error {
		l := newListing("NAME", "CREATED", "UPDATED", "PURGED AT")
		return p.fetchAndPrint(&s.output, "stores", l, func(token string) (string, error) {
			m.Universe, m.Count, m.PageToken = s.universe, p.count, token
			reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_ListStores{ListStores: &m}})
			for _, store := range reply.GetStores().GetStores() {
				l.add(convertMessage(store), store.Name, formatTime(store.CreatedAtMs), formatTime(store.UpdatedAtMs), formatTime(store.ExpiresAtMs))
			}
			return reply.GetStores().GetNextPageToken(), err
		})
	})
	p.addFlagsWithMaxCount(cmd, pb.MaxStorePage)
	cmd.Flags().StringVar(&m.Prefix, "prefix", "", "list only the names that start with this")
	cmd.Flags().BoolVar(&m.ShowDeleted, "show-deleted", false, "list deleted stores too")
	return cmd
}

// addFlagsWithMaxCount is addFlags for a listing whose largest page is not that of the memory stores.
func (p *paging) addFlagsWithMaxCount(cmd *cobra.Command, maxCount int) {
	p.addFlags(cmd)
	cmd.Flag("count").Usage = fmt.Sprintf("the most entries in a page, 1 to %d", maxCount)
}

func deleteStore(ctx context.Context, s *storeCall) error {
	reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_DeleteStore{DeleteStore: &pb.StoreRequest{Universe: s.universe, Store: s.args[0]}}})
	if err != nil {
		return err
	}
	return s.printLine(convertMessage(reply.GetStore()), "Deleted %q. Until %s, `playshard datastore undelete` brings it back.",
		s.args[0], formatTime(reply.GetStore().GetExpiresAtMs()))
}

func undeleteStore(ctx context.Context, s *storeCall) error {
	reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_UndeleteStore{UndeleteStore: &pb.StoreRequest{Universe: s.universe, Store: s.args[0]}}})
	if err != nil {
		return err
	}
	return s.printLine(convertMessage(reply.GetStore()), "%q is active.", s.args[0])
}

func takeSnapshot(ctx context.Context, s *storeCall) error {
	reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_Snapshot{Snapshot: &pb.SnapshotRequest{Universe: s.universe}}})
	if err != nil {
		return err
	}
	snapshot, verb := reply.GetSnapshot(), "Took a snapshot"
	if !snapshot.GetTaken() {
		verb = "This UTC day already has a snapshot, taken"
	}
	return s.printLine(convertMessage(snapshot), "%s at %s.", verb, formatTime(snapshot.GetLatestAtMs()))
}
