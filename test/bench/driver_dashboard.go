package main

import (
	"fmt"
	"net/http"
	"net/url"
)

func newDashboardOperations(w *httpClient, universe int64) operations {
	space := fmt.Sprintf("?universe=%d&scope=", universe)
	get := func(route, query string) call {
		return func(r request) error {
			return w.sendRequest(r.caller, http.MethodGet, "/api/"+route+space+"LIVE"+query, "")
		}
	}
	newListItems := func(kind string) call { return get("items", "&name="+structure+"&kind="+kind) }
	const standard, ordered, entry = "&kind=DATA_STORE&store=" + structure, "&kind=ORDERED_DATA_STORE&store=" + structure, "&entry=global/player:000000000"
	return operations{
		"data usage, live": get("store-usage", ""), "data stores": get("stores", standard), "data entries": get("entries", standard),
		"data ordered entries": get("entries", ordered), "data versions": get("versions", standard+entry), "data entry": get("entry", standard+entry),
		"universes": get("universes", ""), "cluster": get("cluster", ""), "alerts": get("alerts", ""),
		"usage, live": get("usage", ""), "usage, one day": get("usage", "&minutes=1440"), "structures": get("structures", ""),
		"items of a hash map": newListItems("HASH_MAP"), "items of a sorted map": newListItems("SORTED_MAP"), "items of a queue": newListItems("QUEUE"),
		"flush of an empty scope, one poll": func(r request) error {
			var flush struct{ ID string }
			if err := w.fetchJSON(&flush, r.caller, http.MethodPost, "/api/flush"+space+"TEST", ""); err != nil {
				return err
			}
			return w.sendRequest(r.caller, http.MethodGet, "/api/operation"+space+"TEST&id="+url.QueryEscape(flush.ID), "")
		},
	}
}
