package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// httpClient is the HTTP/1.1 client of one system, with a persistent connection for each call in flight.
type httpClient struct {
	client *http.Client
	header http.Header
	// baseURLs has the URL of each server. Callers are spread over them.
	baseURLs []string
}

func newHTTPClient(s *system, header http.Header, addrs []string) *httpClient {
	w := &httpClient{header: header, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true}}}
	for _, addr := range addrs {
		w.baseURLs = append(w.baseURLs, "http://"+addr)
	}
	s.addCleanup(w.client.CloseIdleConnections)
	return w
}

// fetchBody returns the body of a 200 response.
func (w *httpClient) fetchBody(caller int, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(callContext, method, w.baseURLs[caller%len(w.baseURLs)]+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = w.header
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(content))
	}
	return content, err
}

func (w *httpClient) sendRequest(caller int, method, path, body string) error {
	_, err := w.fetchBody(caller, method, path, body)
	return err
}

// checkFieldCount checks that field occurs expected times in the response, which costs less than decoding it.
func (w *httpClient) checkFieldCount(field string, expected, caller int, method, path, body string) error {
	response, err := w.fetchBody(caller, method, path, body)
	return checkCount(err, field, bytes.Count(response, []byte(`"`+field+`"`)), expected)
}

func (w *httpClient) fetchJSON(decoded any, caller int, method, path, body string) error {
	text, err := w.fetchBody(caller, method, path, body)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, decoded)
}
