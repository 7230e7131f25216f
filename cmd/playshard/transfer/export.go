package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"golang.org/x/sync/errgroup"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

type exporter struct {
	*Store
	*pacer
	out        io.Writer
	entryCount int64
}

// Export writes one line for the current version of each entry, and returns the number of lines. It reads page
// by page, so the result is not a snapshot of a store that is being written.
func Export(ctx context.Context, s *Store, w io.Writer) (int64, error) {
	e := &exporter{Store: s, pacer: s.newPacer(), out: w}
	exportPage := e.exportItemPage
	switch s.Kind {
	case pb.Kind_DATA_STORE:
		exportPage = e.exportStandardPage
	case pb.Kind_ORDERED_DATA_STORE:
		exportPage = e.exportOrderedPage
	}
	token, err := exportPage(ctx, "")
	for err == nil && token != "" {
		token, err = exportPage(ctx, token)
	}
	return e.entryCount, err
}

// exportItemPage reads through the Browser service, which spends no quota and hides no queue item.
func (e *exporter) exportItemPage(ctx context.Context, token string) (string, error) {
	page, err := pb.NewBrowserClient(e.Conn).ListItems(ctx, &pb.ListItemsRequest{
		Universe: e.Universe, Scope: e.MemoryScope, Kind: e.Kind, Name: e.Name, Count: int32(e.Limits.GetPageItems()), PageToken: token,
	})
	if err != nil {
		return "", err
	}
	// The time is read after the page, so that no lifetime exceeds the limit that its item was written under.
	placement, err := pb.NewMemoryStoreClient(e.Conn).GetPlacement(ctx, &pb.GetPlacementRequest{})
	if err != nil {
		return "", err
	}
	for _, item := range page.Items {
		if err := e.writeItemLine(e.out, item, placement.NowMs); err != nil {
			return "", err
		}
		e.entryCount++
	}
	e.Progress(e.entryCount)
	return page.NextPageToken, nil
}

func (e *exporter) exportOrderedPage(ctx context.Context, token string) (string, error) {
	scope := cmp.Or(e.Scope, pb.GlobalScope)
	reply, err := e.sendDataCall(ctx, &pb.DataCall{Request: &pb.DataCall_OrderedList{OrderedList: &pb.ListOrderedRequest{
		Universe: e.Universe, Store: e.Name, Scope: scope, Count: pb.MaxOrderedPage, PageToken: token,
	}}})
	if err != nil {
		return "", err
	}
	var entries []*pb.Entry
	for _, entry := range reply.GetOrderedPage().GetEntries() {
		entries = append(entries, &pb.Entry{Scope: scope, Key: entry.Key, Value: strconv.FormatInt(entry.Value, 10)})
	}
	return reply.GetOrderedPage().GetNextPageToken(), e.writeEntries(entries)
}

func (e *exporter) exportStandardPage(ctx context.Context, token string) (string, error) {
	reply, err := e.sendDataCall(ctx, &pb.DataCall{Request: &pb.DataCall_ListKeys{ListKeys: &pb.ListEntriesRequest{
		Universe: e.Universe, Store: e.Name, Scope: e.Scope, AllScopes: e.Scope == "",
		Count: pb.MaxKeyPage, PageToken: token, ExcludeDeleted: true, Fill: true, MustExist: true,
	}}})
	for listed := reply.GetEntries().GetEntries(); len(listed) > 0 && err == nil; {
		n := min(countBatchEntries(listed), e.getMaxBatchEntries(pb.DataBudget_STANDARD_READ))
		err, listed = e.exportBatch(ctx, listed[:n]), listed[n:]
	}
	return reply.GetEntries().GetNextPageToken(), err
}

func countBatchEntries(listed []*pb.Entry) int {
	var bytes int64
	for i, entry := range listed {
		if bytes += entry.ValueBytes; i > 0 && bytes > maxBatchBytes {
			return i
		}
	}
	return len(listed)
}

// exportBatch reads the listed keys concurrently, and writes their entries in order.
func (e *exporter) exportBatch(ctx context.Context, listed []*pb.Entry) error {
	entries := make([]*pb.Entry, len(listed))
	reads, ctx := errgroup.WithContext(ctx)
	for i, key := range listed {
		reads.Go(func() error {
			reply, err := e.sendDataCall(ctx, &pb.DataCall{Request: &pb.DataCall_Get{Get: &pb.GetEntryRequest{
				Universe: e.Universe, Store: e.Name, Scope: key.Scope, Key: key.Key,
			}}})
			if err != nil {
				return fmt.Errorf("key %q: %w", key.Key, err)
			}
			entries[i] = reply.GetEntry().GetEntry()
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	return e.writeEntries(entries)
}

func (e *exporter) writeEntries(entries []*pb.Entry) error {
	for _, entry := range entries {
		if entry == nil { // It was removed after it was listed.
			continue
		}
		if err := writeEntryLine(e.out, entry); err != nil {
			return err
		}
		e.entryCount++
	}
	e.Progress(e.entryCount)
	return nil
}
