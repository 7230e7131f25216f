package watch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cmd/playshard/cli"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// eventStream is a streaming response from a node's REST port.
type eventStream struct {
	f      *fixture
	status int
	header http.Header
	lines  *bufio.Reader
}

type event struct{ id, name, data string }

func (f *fixture) openEventStream(node int, key, path, lastEventID string) eventStream {
	url := fmt.Sprintf("http://%s/cloud/v2/universes/%d/memory-store/%s", f.cluster.Nodes[node].HTTP, f.universe, path)
	request := must(http.NewRequestWithContext(f.ctx, http.MethodGet, url, nil))
	request.Header.Set("x-api-key", key)
	request.Header.Set("Last-Event-ID", lastEventID)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(f, err)
	f.Cleanup(func() { response.Body.Close() })
	return eventStream{f, response.StatusCode, response.Header, bufio.NewReader(response.Body)}
}

// requireEvent requires an event of that name.
func (s eventStream) requireEvent(name string) (e event) {
	s.f.Helper()
	for e.data == "" {
		for line := must(s.lines.ReadString('\n')); line != "\n"; line = must(s.lines.ReadString('\n')) {
			require.NotContains(s.f, line, "\r")
			field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
			*map[string]*string{"id": &e.id, "event": &e.name, "data": &e.data, "": new(string)}[field] = value
		}
	}
	require.Equal(s.f, name, e.name, e.data)
	return e
}

func (e event) getField(name string) any {
	var fields map[string]any
	must(0, json.Unmarshal([]byte(e.data), &fields))
	return fields[name]
}

func testServerSentEvents(f *fixture) {
	const text = "<b>é😀\r\n\nevent: flushed\ndata: {}\n\n"
	key, m := f.newKey(pb.PermitSortedMapRead), client.NewSortedMap[string](f.client, "a/b")
	whole := f.openEventStream(0, key.Secret, "sorted-maps/a%2Fb/items:watch", "")
	require.Equal(f, "text/event-stream", whole.header.Get("Content-Type"))
	start := whole.requireEvent("started")
	one := f.openEventStream(1, key.Secret, "sorted-maps/a%2Fb/items:watch?id=eu%3A%3A7", "")
	one.requireEvent("started")

	must(m.Set(f.ctx, "first", text, client.Number(0), client.TTL(time.Second)))
	must(m.Set(f.ctx, "eu::7", "x"))
	f.cluster.Advance(time.Second)
	first := whole.requireEvent("set")
	require.Equal(f, []any{"first", text, 0.0}, []any{first.getField("id"), first.getField("value"), first.getField("numericSortKey")})
	require.Contains(f, first.data, "<b>é😀")
	require.Equal(f, "eu::7", one.requireEvent("set").getField("id"))

	resumed := f.openEventStream(2, key.Secret, "sorted-maps/a%2Fb/items:watch?cursor="+start.id, first.id)
	require.Equal(f, first.id, resumed.requireEvent("started").id)
	require.Equal(f, whole.requireEvent("set"), resumed.requireEvent("set"))
	require.Equal(f, "first", resumed.requireEvent("expired").getField("id"))

	must(f.control.RevokeKey(f.ctx, &pb.RevokeKeyRequest{Id: key.Key.Id}))
	require.Equal(f, "UNAUTHENTICATED", resumed.requireEvent("failure").getField("code"))
	require.Empty(f, must(io.ReadAll(resumed.lines)))

	ofQueue, ofHashMap := f.openEventStream(0, f.cluster.APIKey, "queues/q/items:watch", ""), f.openEventStream(0, f.cluster.APIKey, "hash-maps/h/items:watch", "")
	ofQueue.requireEvent("started")
	ofHashMap.requireEvent("started")
	must(client.NewQueue[string](f.client, "q").Add(f.ctx, text))
	must(client.NewHashMap[string](f.client, "h").Set(f.ctx, "k", text))
	require.Equal(f, text, ofQueue.requireEvent("set").getField("data"))
	require.Contains(f, ofHashMap.requireEvent("set").getField("path"), "/hash-maps/h/items/k")
}

func testRejectedEventStreams(f *fixture) {
	for path, lastEventID := range map[string]string{
		"queues/q/items:watch?id=k":           "",
		"hash-maps/m/items:watch?id=%0A":      "",
		"hash-maps/m/items:watch?scope=other": "",
		"hash-maps/m/items:watch":             "7",
	} {
		response := f.openEventStream(0, f.cluster.APIKey, path, lastEventID)
		require.Equal(f, http.StatusBadRequest, response.status, path)
		require.Contains(f, string(must(io.ReadAll(response.lines))), "INVALID_ARGUMENT")
	}
}

// startCommand runs in the background, and returns a function that waits for its next line, or its exit status.
func (f *fixture) startCommand(line string) func() string {
	args := append(strings.Fields(line), "--addr", f.cluster.Nodes[0].GRPC, "--api-key", f.cluster.APIKey, "--universe", fmt.Sprint(f.universe))
	out, in := io.Pipe()
	go func() {
		var errs bytes.Buffer
		status := cli.Main(args, nil, in, &errs)
		fmt.Fprintln(in, "exit", status, strings.TrimSpace(errs.String()))
	}()
	lines := bufio.NewReader(out)
	return func() string { return strings.TrimSpace(must(lines.ReadString('\n'))) }
}

func testWatchCommand(f *fixture) {
	board := f.startCommand("sortedmap watch m --count 2")
	require.Equal(f, "started", board())
	must(client.NewSortedMap[string](f.client, "m").Set(f.ctx, "k", "\u009b2J", client.Number(9), client.TTL(time.Second)))
	f.cluster.Advance(time.Second)
	require.Equal(f, []string{`set "k" "\u009b2J" at 9`, `expired "k" "\u009b2J" at 9`, "exit 0"}, []string{board(), board(), board()})

	key := f.startCommand("hashmap watch m k --count 1 --json")
	cursor := event{data: key()}.getField("cursor").(string)
	must(client.NewHashMap[int](f.client, "m").Set(f.ctx, "k", 1))
	set := key()
	require.Equal(f, []any{"set", "k", 1.0, "exit 0"}, []any{event{data: set}.getField("type"), event{data: set}.getField("key"), event{data: set}.getField("value"), key()})
	again := f.startCommand("hashmap watch m k --count 1 --json --after=" + cursor)
	again()
	require.Equal(f, []string{set, "exit 0"}, []string{again(), again()})

	queue := f.startCommand("queue watch q --count 1 --json")
	queue()
	id := must(client.NewQueue[int](f.client, "q").Add(f.ctx, 1))
	require.Equal(f, []any{id, "exit 0"}, []any{event{data: queue()}.getField("id"), queue()})

	require.Contains(f, f.startCommand("queue watch q --after nonsense")(), "exit 1 playshard: InvalidRequest: the cursor is malformed")
}
