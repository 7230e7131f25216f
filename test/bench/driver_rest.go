package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

var ttlField = fmt.Sprintf(`"ttl":"%.0fs"`, ttl.Seconds())

func formatDecimal(score float64) string { return strconv.FormatFloat(score, 'f', -1, 64) }

var onePage = "?maxPageSize=" + strconv.Itoa(pageItems)

type restDriver struct {
	*devCluster
	universe int64
}

func (d restDriver) formatItemsPath(kind, name string) string {
	return fmt.Sprintf("/cloud/v2/universes/%d/memory-store/%s/%s/items", d.universe, kind, name)
}

// newMemoryOperations lacks the sizes, as Open Cloud does.
func (d restDriver) newMemoryOperations() operations {
	w := d.restClient
	hash, board := restMap{w, d.formatItemsPath("hash-maps", structure), false}, restMap{w, d.formatItemsPath("sorted-maps", structure), true}
	return operations{
		hashSet: hash.setItem, hashGet: hash.getItem, hashUpdate: chainOnOwnKey(hash.updateItem), hashReplace: chainOnOwnKey(hash.removeItem, hash.setItem),
		sortedSet: board.setItem, sortedGet: board.getItem, sortedUpdate: chainOnOwnKey(board.updateItem), sortedReplace: chainOnOwnKey(board.removeItem, board.setItem),
		hashGetMany: func(r request) error {
			return w.checkFieldCount("value", pageItems, r.caller, http.MethodPost, hash.itemsPath+":batchGet", formatKeyList(r))
		},
		hashList: func(r request) error {
			return w.checkFieldCount("id", pageItems, r.caller, http.MethodGet, hash.itemsPath+onePage, "")
		},
		sortedRange: func(r request) error {
			filter := "&filter=" + url.QueryEscape("sortKey>"+formatDecimal(r.getRangeStart()))
			return w.checkFieldCount("value", pageItems, r.caller, http.MethodGet, board.itemsPath+onePage+filter, "")
		},
		queueCycle: d.newQueueCycle("discard"),
	}
}

// newQueueCycle adds an item, reads one, and sends the read's id to the route of each of verbs.
func (d restDriver) newQueueCycle(verbs ...string) call {
	queue := d.formatItemsPath("queues", structure)
	return func(r request) error {
		var read struct{ ReadID string }
		err := d.restClient.sendRequest(r.caller, http.MethodPost, queue, formatQueueItem(r))
		if err == nil {
			err = d.restClient.fetchJSON(&read, r.caller, http.MethodGet, queue+":read", "")
		}
		for _, verb := range verbs {
			if err == nil {
				err = d.restClient.sendRequest(r.caller, http.MethodPost, queue+":"+verb, `{"readId":"`+read.ReadID+`"}`)
			}
		}
		return err
	}
}

func formatQueueItem(r request) string { return `{"data":` + r.value + "," + ttlField + "}" }

func formatKeyList(r request) string { return `{"keys":["` + strings.Join(r.page, `","`) + `"]}` }

type restMap struct {
	*httpClient
	itemsPath string
	sorted    bool
}

func (m restMap) patchItem(r request, query, fields string) error {
	if m.sorted {
		fields += `,"numericSortKey":` + formatDecimal(r.score)
	}
	return m.sendRequest(r.caller, http.MethodPatch, m.itemsPath+"/"+r.key+query, `{"value":`+r.value+","+ttlField+fields+"}")
}

func (m restMap) setItem(r request) error { return m.patchItem(r, "?allowMissing=true", "") }

func (m restMap) getItem(r request) error {
	return m.checkFieldCount("value", 1, r.caller, http.MethodGet, m.itemsPath+"/"+r.key, "")
}

func (m restMap) getEtag(r request) (string, error) {
	var item struct{ Etag string }
	err := m.fetchJSON(&item, r.caller, http.MethodGet, m.itemsPath+"/"+r.key, "")
	return item.Etag, err
}

func (m restMap) updateItem(r request) error {
	etag, err := m.getEtag(r)
	if err != nil {
		return err
	}
	return m.patchItem(r, "", `,"etag":"`+etag+`"`)
}

func (m restMap) removeItem(r request) error {
	return m.sendRequest(r.caller, http.MethodDelete, m.itemsPath+"/"+r.key, "")
}

func (d restDriver) newExtensionOperations() operations {
	w, hash, board, queue := d.restClient, d.formatItemsPath("hash-maps", structure), d.formatItemsPath("sorted-maps", structure), d.formatItemsPath("queues", structure)
	increment := func(items string) call {
		return func(r request) error {
			return w.sendRequest(r.caller, http.MethodPost, items+":increment?id="+r.key, `{"amount":1}`)
		}
	}
	getBatch := func(items string) call {
		return func(r request) error {
			return w.checkFieldCount("item", pageItems, r.caller, http.MethodPost, items+":multiGet", formatKeyList(r))
		}
	}
	rank, around := board+":rank?orderBy=desc&id=", fmt.Sprintf("&before=%d&after=%d", pageItems/2, pageItems/2)
	return mergeOperations(d.newWatchOperations(), operations{
		hashIncrement: increment(d.formatItemsPath("hash-maps", counters)), sortedIncrement: increment(board),
		hashGetBatch: getBatch(hash), sortedGetBatch: getBatch(board),
		hashSetBatch: restMap{w, hash, false}.setBatch, sortedSetBatch: restMap{w, board, true}.setBatch,
		sortedRank: func(r request) error { return w.checkFieldCount("value", 1, r.caller, http.MethodGet, rank+r.key, "") },
		sortedAround: func(r request) error {
			response, err := w.fetchBody(r.caller, http.MethodGet, rank+r.key+around, "")
			return checkNeighborCount(err, bytes.Count(response, []byte(`"value"`)))
		},
		lockCycle: d.newLockCycle(),
		queueCancel: func(r request) error {
			var added struct{ ID string }
			if err := w.fetchJSON(&added, r.caller, http.MethodPost, queue, formatQueueItem(r)); err != nil {
				return err
			}
			var gone struct{ Removed bool }
			err := w.fetchJSON(&gone, r.caller, http.MethodPost, queue+":cancel?id="+added.ID, "")
			return checkCount(err, "items", boolToInt(gone.Removed), 1)
		},
		queueExtend: d.newQueueCycle("extend", "discard"),
	})
}

func (m restMap) setBatch(r request) error {
	fields, items := `","value":`+r.value+","+ttlField, make([]string, len(r.page))
	if m.sorted {
		fields += `,"numericSortKey":` + formatDecimal(r.score)
	}
	for i, key := range r.page {
		items[i] = `{"id":"` + key + fields + "}"
	}
	return m.checkFieldCount("item", pageItems, r.caller, http.MethodPost, m.itemsPath+":multiSet", `{"items":[`+strings.Join(items, ",")+"]}")
}

func (d restDriver) newLockCycle() call {
	items := d.formatItemsPath("hash-maps", locks)
	return func(r request) error {
		var lock struct{ Token string }
		if err := d.restClient.fetchJSON(&lock, r.caller, http.MethodPost, items+":lock?id="+r.ownKey, ""); err != nil {
			return err
		}
		return d.restClient.sendRequest(r.caller, http.MethodPost, items+":unlock?id="+r.ownKey+"&token="+lock.Token, "")
	}
}

func (d restDriver) newWatchOperations() operations {
	hash := restMap{httpClient: d.restClient, itemsPath: d.formatItemsPath("hash-maps", getWatchedMapName(rest))}
	return newWatchOperations(d.system, func(seen func(string)) error {
		request, err := http.NewRequestWithContext(d.ctx, http.MethodGet, d.restClient.baseURLs[0]+hash.itemsPath+":watch", nil)
		if err != nil {
			return err
		}
		request.Header = d.restClient.header
		response, err := d.restClient.client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return readChangeLines(response.Body, "data: ", seen)
	}, hash.setItem)
}

// readChangeLines reports the key of each change in r. A line that starts with prefix holds a change in JSON.
func readChangeLines(r io.Reader, prefix string, seen func(key string)) error {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		if text, ok := bytes.CutPrefix(lines.Bytes(), []byte(prefix)); ok {
			var change struct{ ID, Key string }
			if err := json.Unmarshal(text, &change); err != nil {
				return err
			}
			seen(cmp.Or(change.ID, change.Key))
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}
