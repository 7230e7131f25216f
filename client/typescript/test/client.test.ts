import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { after, test } from "node:test";

import { AccessDeniedError, ConflictError, InvalidRequestError, type PlayshardError, UnavailableError } from "playshard";

import { createClient, nodes } from "./setup.ts";

const client = createClient();
after(() => {
  client.close();
});

/** A proxy to the first node, which can drop responses and connections. */
async function startProxy() {
  const target = new URL(nodes[0] ?? "");
  const sockets = new Set<net.Socket>();
  const server = net.createServer((socket) => {
    const upstream = net.connect(Number(target.port), target.hostname);
    sockets.add(socket.on("close", () => upstream.destroy()).on("error", () => socket.destroy()));
    socket.pipe(upstream).on("error", () => socket.destroy());
    upstream.on("data", (data) => (proxy.responsesToDrop-- > 0 ? socket.destroy() : socket.write(data)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    url: `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`,
    responsesToDrop: 0,
    dropConnections() {
      sockets.forEach((socket) => socket.destroy());
    },
    [Symbol.dispose]() {
      server.close();
      proxy.dropConnections();
    },
  };
  return proxy;
}

test("a hash map stores any key, and checks etags", async () => {
  const map = client.getHashMap<string>("keys");
  const keys = [".", "..", "a/b", "50%?#+ é😀", "k:increment"];
  for (const key of keys) {
    const { etag } = await map.set(key, key, { etag: null, ttlMs: 600_000 });
    assert.equal((await map.get(key))?.value, key);
    await assert.rejects(map.set(key, "again", { etag: null }), ConflictError);
    await map.set(key, "new", { etag });
    await assert.rejects(map.remove(key, { etag }), ConflictError);
  }
  assert.deepEqual((await Array.fromAsync(map.listKeys({ pageSize: 2 }))).sort(), keys.toSorted());
  await map.remove("..");
  const written = await map.setBatch([{ key: ".", value: "x", etag: null }, { key: "batch", value: "y", etag: null }]);
  assert.deepEqual(written.map(({ error }) => error?.name), ["ConflictError", undefined]);
  assert.deepEqual((await map.getBatch(["..", "batch"])).map(({ item }) => item?.value), [undefined, "y"]);
});

test("closing a client ends its calls", async () => {
  const closing = createClient();
  const queue = closing.getQueue("closing");
  await queue.getSize();
  const waiting = queue.read({ count: 1, waitMs: 30_000 });
  closing.close();
  await assert.rejects(waiting, /the client is closed/);
  await assert.rejects(queue.getSize(), /the client is closed/);
});

test("values keep their numbers, and what JSON cannot hold is rejected", async () => {
  const map = client.getHashMap("values");
  const value = { id: 2n ** 63n - 1n, small: -7, fraction: 0.1, huge: 1e300, text: "\u2028\ud83d", list: [null, {}] };
  await map.set("k", value);
  assert.deepEqual((await map.get("k"))?.value, value);

  const rawNumbers = ["0.12345678901234567890123", "1e-400", "1e20"].map((rawJSON) => ({ rawJSON }));
  const { rawJSON } = JSON as unknown as { rawJSON: (text: string) => unknown };
  await map.set("raw", rawNumbers.map((number) => rawJSON(number.rawJSON)));
  const updated = await map.update("raw", (current) => current);
  assert.deepEqual((updated?.value as object[]).map((number) => ({ ...number })), rawNumbers);

  for (const invalid of [undefined, { toJSON: () => undefined }, NaN, [Infinity], 2 ** 53, [undefined], new Map(), { f: () => 1 }, new Uint8Array(1)]) {
    await assert.rejects(map.set("k", invalid), TypeError);
  }
  await assert.rejects(map.set("\ud83d", 1), URIError);
  assert.deepEqual((await map.get("k"))?.value, value);
});

test("counters use all 64 bits", async () => {
  for (const store of [client.getHashMap("counters"), client.getDataStore("counters"), client.getOrderedDataStore("counters")]) {
    assert.equal(await store.increment("k", 1), 1);
    assert.equal(await store.increment("k", 2n ** 63n - 2n), 2n ** 63n - 1n);
    await assert.rejects(store.increment("k", 1), (error: PlayshardError) => error instanceof InvalidRequestError && error.detail.cause === "OVERFLOW");
  }
});

test("concurrent updates lose nothing", async () => {
  const [map, store] = [client.getHashMap<number>("updates"), client.getDataStore<number>("updates")];
  const addOne = (count = 0) => count + 1;
  await Promise.all([map, store].flatMap((target) => Array.from({ length: 5 }, () => target.update("k", addOne))));
  assert.deepEqual([(await map.get("k"))?.value, (await store.get("k"))?.value], [5, 5]);
  assert.equal(await map.update("k", () => undefined), undefined);
});

test("a sorted map orders, ranks and counts its items", async () => {
  const board = client.getSortedMap<string>("board");
  await board.set("ana", "a", { sortKey: 1e18 });
  await board.increment("bo", 5, { initialValue: "b" });
  await board.update("cy", () => ({ value: "c", sortKey: "text" }));
  const items = await Array.fromAsync(board.list({ descending: true, pageSize: 2 }));
  assert.deepEqual(items.map(({ value, sortKey }) => [value, sortKey]), [["c", "text"], ["a", 1e18], ["b", 5]]);
  assert.deepEqual([(await board.getRank("ana"))?.rank, await board.getRank("absent"), await board.getSize()], [2, undefined, 3]);
});

test("a queue waits for items, and hides those that are read", async () => {
  const queue = client.getQueue<string>("lobby");
  assert.equal(await queue.read(), undefined);
  const waiting = queue.read({ waitMs: Infinity });
  const { id } = await queue.add("ana");
  const batch = await waiting;
  assert.ok(batch);
  assert.deepEqual(batch.items.map((item) => item.value), ["ana"]);
  assert.deepEqual([await queue.getSize(), await queue.getSize({ excludeInvisible: true })], [1, 0]);
  assert.deepEqual(await queue.extend(batch.readId, 60_000), [id]);
  await queue.discard(batch.readId);
  assert.deepEqual(await queue.cancel(id), { removed: false, wasHidden: false });
});

test("data stores keep metadata, and list keys and versions", async () => {
  const store = client.getDataStore<string>("profiles", "eu");
  const key = 'a"\\@latest';
  await store.set(key, "first", { userIds: [2n ** 60n], attributes: { region: "eu" } });
  const entry = await store.update(key, () => "second");
  assert.deepEqual([entry?.userIds, entry?.attributes], [[2n ** 60n], { region: "eu" }]);
  assert.deepEqual(await Array.fromAsync(store.listKeys({ prefix: 'a"\\' })), [key]);
  const [latest] = await Array.fromAsync(store.listVersions(key));
  assert.equal((await store.get(key, { version: latest?.version }))?.value, "second");
  assert.deepEqual([await store.remove(key), await store.remove(key), await store.get(key)], [true, false, undefined]);

  const wins = client.getOrderedDataStore("wins");
  await wins.set("ana", 2n ** 60n + 1n);
  await wins.set("bo", 3);
  assert.deepEqual(await Array.fromAsync(wins.list({ descending: true })), [{ key: "ana", value: 2n ** 60n + 1n }, { key: "bo", value: 3 }]);
  assert.deepEqual([await wins.remove("ana"), await wins.get("bo"), await wins.getBatch(["ana", "bo"])], [true, 3, [{ key: "bo", value: 3 }]]);
});

test("a lock excludes others, renews itself, and reports its loss", async () => {
  const [locks, items] = [client.getLocks("locks"), client.getHashMap("locks")];
  const first = await locks.acquire("k");
  assert.equal(await locks.tryAcquire("k"), undefined);
  const waiting = locks.acquire("k", { ttlMs: 6000 });
  await first.release();
  const second = await waiting;
  assert.ok(second.token > first.token);

  for await (const change of await items.watch({ key: "k" })) {
    assert.equal(change.type, "set");
    break;
  }
  second.assertHeld();
  await Promise.all([once(second.signal, "abort"), items.remove("k")]);
  assert.throws(second.assertHeld.bind(second), ConflictError);
  await assert.rejects(second.release(), ConflictError);
});

test("a write whose response is lost applies once", async () => {
  using proxy = await startProxy();
  using proxied = createClient({ nodes: [proxy.url] });
  proxy.responsesToDrop = 2;
  assert.equal(await proxied.getDataStore("lost").increment("k", 100), 100);

  const queue = proxied.getQueue<number>("lost");
  await queue.add(1);
  proxy.responsesToDrop = 1;
  assert.equal((await queue.read())?.items[0]?.value, 1);

  using withoutRetries = createClient({ nodes: [proxy.url], retryForMs: 0 });
  await queue.add(2);
  proxy.responsesToDrop = 1;
  await assert.rejects(withoutRetries.getQueue("lost").read({ invisibilityMs: 3_600_000 }), { name: "UnavailableError", outcomeUnknown: true });
  assert.equal((await queue.read({ waitMs: 60_000 }))?.items[0]?.value, 2, "the failed read was abandoned");
});

test("a watch resumes without a gap, and a subscription reports one", async () => {
  using proxy = await startProxy();
  using proxied = createClient({ nodes: [proxy.url] });
  using watch = await proxied.getHashMap("watched").watch({ key: "k" });
  using subscription = await proxied.getTopic("news").subscribe();
  proxy.dropConnections();

  const map = client.getHashMap("watched");
  await map.set("k", "a\u2028\n\nb");
  await map.remove("k");
  const changes = [];
  for await (const change of watch) {
    if (changes.push([change.type, "item" in change && change.item.value]) === 2) {
      watch.close();
    }
  }
  assert.deepEqual(changes, [["set", "a\u2028\n\nb"], ["removed", "a\u2028\n\nb"]]);

  let missedCount = 0;
  for await (const event of subscription) {
    if (event.type === "missed") {
      missedCount++;
      await client.getTopic("news").publish({ id: 2n ** 60n });
    } else {
      assert.deepEqual(event.data, { id: 2n ** 60n });
      break;
    }
  }
  assert.ok(missedCount > 0);
});

test("a call moves on from a node that does not respond", async (t) => {
  await using silent = net.createServer((socket) => socket.resume()).listen(0, "127.0.0.1");
  await once(silent, "listening");
  const url = `http://127.0.0.1:${(silent.address() as net.AddressInfo).port}`;
  using stalled = createClient({ nodes: [url], attemptTimeoutMs: 20, retryForMs: 100 });
  await assert.rejects(stalled.getHashMap("m").get("k"), (error) => error instanceof UnavailableError && !error.outcomeUnknown);

  t.mock.method(Math, "random", () => 0); // The client starts at a random node.
  using mixed = createClient({ nodes: [url, ...nodes.slice(0, 1)], attemptTimeoutMs: 1000 });
  assert.equal(await mixed.getHashMap("m").get("k"), undefined);
});

test("errors have types, and a signal ends a call", async () => {
  using denied = createClient({ apiKey: "unknown" });
  await assert.rejects(denied.getHashMap("m").get("k"), AccessDeniedError);
  const map = client.getHashMap("errors");
  await map.increment("k", 1, { idempotencyKey: "order-1" });
  await assert.rejects(map.increment("k", 2, { idempotencyKey: "order-1" }), (error: PlayshardError) => error.detail.cause === "IDEMPOTENCY_KEY_REUSED");
  await assert.rejects(client.getQueue("empty").read({ waitMs: Infinity, signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });
  assert.throws(() => createClient({ nodes: ["localhost:7401"] }), /expected an origin/);
});

test("a player report counts for the universe", async () => {
  const { users } = await client.reportPlayers("eu-1", 0);
  assert.deepEqual(await client.reportPlayers("eu-1", 24, { firstTimePlayers: 2 }), { users: users + 24, lapsesAfterMs: 60_000 });
});
