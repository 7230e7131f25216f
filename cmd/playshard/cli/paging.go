package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// paging holds the flags of a command that lists.
type paging struct {
	count int32
	token string
	all   bool
}

func (p *paging) addFlags(cmd *cobra.Command) {
	cmd.Flags().Int32Var(&p.count, "count", 100, "the most entries in a page, 1 to 200")
	cmd.Flags().StringVar(&p.token, "page-token", "", "continue an earlier listing from its token")
	cmd.Flags().BoolVar(&p.all, "all", false, "fetch every page")
}

// listing holds the fetched results as JSON objects and as table rows.
type listing struct {
	objects []object
	rows    [][]string
	units   func() int64 // Nil if the listing is free.
}

func newListing(header ...string) *listing {
	return &listing{objects: []object{}, rows: [][]string{header}}
}

func (l *listing) add(o object, row ...string) {
	l.objects, l.rows = append(l.objects, o), append(l.rows, row)
}

// newListingWithUnits returns a listing that reports what the command has spent.
func (d *dataCall) newListingWithUnits(header ...string) *listing {
	l := newListing(header...)
	l.units = d.client.Units
	return l
}

// fetchAndPrint calls fetch for one page or for all, and prints what fetch added to l. In JSON, that is the
// member called name. If a later page fails, it prints the earlier pages, which have already been charged.
func (p *paging) fetchAndPrint(o *output, name string, l *listing, fetch func(token string) (next string, err error)) error {
	token, err := fetch(p.token)
	if err != nil {
		return err
	}
	for err == nil && p.all && token != "" {
		var next string
		if next, err = fetch(token); err == nil {
			token = next
		}
	}
	result := object{name: l.objects, "nextPageToken": token}
	if l.units != nil {
		result["units"] = l.units()
	}
	if err := o.printTables(result, l.rows); err != nil {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w; the listing is incomplete, and goes on with --page-token %s", err, token)
	}
	if token != "" {
		o.printNote("There is more: add --all, or --page-token %s", token)
	}
	return nil
}
