package main

import (
	"fmt"
	"net/http"
	"net/url"
)

// newDataOperations has the v2 routes, which lack a batch get.
func (d restDriver) newDataOperations() operations {
	formatEntriesPath := func(kind, name string) string {
		return fmt.Sprintf("/cloud/v2/universes/%d/%s/%s/scopes/global/entries", d.universe, kind, name)
	}
	w, standard, ordered := d.restClient, restMap{httpClient: d.restClient, itemsPath: formatEntriesPath("data-stores", structure)}, restMap{httpClient: d.restClient, itemsPath: formatEntriesPath("ordered-data-stores", structure)}
	put := func(m restMap, r request, fields string) error {
		return w.sendRequest(r.caller, http.MethodPatch, m.itemsPath+"/"+r.key+"?allowMissing=true", `{"value":`+fields+"}")
	}
	set := func(r request) error { return put(standard, r, r.value) }
	rank := func(r request) error { return put(ordered, r, formatDecimal(r.score)) }
	increment := func(of string) call {
		return func(r request) error {
			return w.sendRequest(r.caller, http.MethodPost, of+"/"+r.key+":increment", `{"amount":1}`)
		}
	}
	return operations{
		dataSet: set, dataGet: standard.getItem, dataIncrement: increment(formatEntriesPath("data-stores", counters)), dataReplace: chainOnOwnKey(standard.removeItem, set),
		dataUpdate: chainOnOwnKey(func(r request) error {
			etag, err := standard.getEtag(r)
			if err != nil {
				return err
			}
			return put(standard, r, r.value+`,"etag":"`+etag+`"`)
		}),
		dataList: func(r request) error {
			return w.checkFieldCount("id", pageItems, r.caller, http.MethodGet, standard.itemsPath+onePage, "")
		},
		dataVersions: func(r request) error {
			return w.checkFieldCount("revisionId", 1, r.caller, http.MethodGet, standard.itemsPath+"/"+r.key+":listRevisions?maxPageSize=1", "")
		},
		orderedSet: rank, orderedGet: ordered.getItem, orderedIncrement: increment(ordered.itemsPath), orderedReplace: chainOnOwnKey(ordered.removeItem, rank),
		orderedPage: func(r request) error {
			filter := "&filter=" + url.QueryEscape("entry >= "+formatDecimal(r.getRangeStart()))
			return w.checkFieldCount("value", pageItems, r.caller, http.MethodGet, ordered.itemsPath+onePage+filter, "")
		},
	}
}
