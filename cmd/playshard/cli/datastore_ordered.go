package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newOrderedCommand() *cobra.Command {
	return newCommandGroup("ordered", "Use an ordered data store, whose values are integers",
		newScopedCommand("get NAME KEY", "Print a key's value; the exit status is 2 if it is absent", getOrderedEntry),
		newScopedCommand("get-many NAME KEY...", "Print the entries of up to 100 keys", getOrderedEntries),
		newScopedCommand("set NAME KEY VALUE", "Store an integer", setOrderedEntry),
		newScopedCommand("increment NAME KEY [DELTA]", "Add 1, or DELTA, to a key and print the sum", incrementOrderedEntry),
		newScopedCommand("remove NAME KEY", "Remove a key permanently", removeOrderedEntry),
		newOrderedListCommand(), newExportCommand(pb.Kind_ORDERED_DATA_STORE), newImportCommand(pb.Kind_ORDERED_DATA_STORE))
}

func convertOrderedEntry(e *pb.OrderedEntry) object {
	return object{"key": e.GetKey(), "value": e.GetValue()}
}

func (s *storeCall) printOrderedEntry(reply *pb.DataReply, err error) error {
	if err != nil {
		return err
	}
	entry := reply.GetOrdered().GetEntry()
	if entry == nil {
		return absentError{s.args[0], s.args[1]}
	}
	return s.printLine(convertOrderedEntry(entry), "%d", entry.Value)
}

func (l *listing) addOrderedEntries(page *pb.OrderedPage) {
	for _, e := range page.GetEntries() {
		l.add(convertOrderedEntry(e), e.Key, fmt.Sprint(e.Value))
	}
}

func getOrderedEntry(ctx context.Context, s *storeCall) error {
	return s.printOrderedEntry(s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedGet{OrderedGet: &pb.GetOrderedRequest{
		Universe: s.universe, Store: s.args[0], Scope: s.scope, Key: s.args[1],
	}}}))
}

func getOrderedEntries(ctx context.Context, s *storeCall) error {
	reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedBatchGet{OrderedBatchGet: &pb.BatchGetOrderedRequest{
		Universe: s.universe, Store: s.args[0], Scope: s.scope, Keys: s.args[1:],
	}}})
	if err != nil {
		return err
	}
	l := newListing("KEY", "VALUE")
	l.addOrderedEntries(reply.GetOrderedPage())
	return s.printTables(object{"entries": l.objects}, l.rows)
}

func setOrderedEntry(ctx context.Context, s *storeCall) error {
	value, err := parseInteger("VALUE", s.args[2])
	if err != nil {
		return err
	}
	reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedSet{OrderedSet: &pb.SetOrderedRequest{
		Universe: s.universe, Store: s.args[0], Scope: s.scope, Key: s.args[1], Value: value,
	}}})
	if err != nil {
		return err
	}
	return s.printLine(convertOrderedEntry(reply.GetOrdered().GetEntry()), "Stored %q.", s.args[1])
}

func incrementOrderedEntry(ctx context.Context, s *storeCall) error {
	delta, err := s.parseDelta()
	if err != nil {
		return err
	}
	return s.printOrderedEntry(s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedIncrement{OrderedIncrement: &pb.IncrementOrderedRequest{
		Universe: s.universe, Store: s.args[0], Scope: s.scope, Key: s.args[1], Delta: delta,
	}}}))
}

func removeOrderedEntry(ctx context.Context, s *storeCall) error {
	reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedRemove{OrderedRemove: &pb.RemoveOrderedRequest{
		Universe: s.universe, Store: s.args[0], Scope: s.scope, Key: s.args[1],
	}}})
	return s.printRemoveResult(reply.GetOrdered().GetEntry() != nil, err)
}

func newOrderedListCommand() *cobra.Command {
	var p paging
	var m pb.ListOrderedRequest
	cmd := newScopedCommand("list NAME", "List entries in order of value", func(ctx context.Context, s *storeCall) error {
		m.Universe, m.Store, m.Scope, m.Count = s.universe, s.args[0], s.scope, p.count
		l := newListing("KEY", "VALUE")
		return p.fetchAndPrint(&s.output, "entries", l, func(token string) (string, error) {
			m.PageToken = token
			reply, err := s.sendCall(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedList{OrderedList: &m}})
			l.addOrderedEntries(reply.GetOrderedPage())
			return reply.GetOrderedPage().GetNextPageToken(), err
		})
	})
	cmd.Example = `  playshard datastore ordered list wins --descending --count 10`
	p.addFlagsWithMaxCount(cmd, pb.MaxOrderedPage)
	cmd.Flags().BoolVar(&m.Descending, "descending", false, "start from the highest")
	addBoundFlag(cmd, "min", "leave out lower values", &m.MinValue)
	addBoundFlag(cmd, "max", "leave out higher values", &m.MaxValue)
	return cmd
}

func addBoundFlag(cmd *cobra.Command, name, usage string, bound **int64) {
	addParsedFlag(cmd, name, "int", usage, func(text string) error {
		n, err := parseInteger("the bound", text)
		*bound = &n
		return err
	})
}
