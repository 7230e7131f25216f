"use strict";

const { address, adapter, bind, cloudKey, refusedWith } = require("./setup");
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { setTimeout: pause } = require("node:timers/promises");
const { loopbackAdapter } = require("./adapter");

const { api, assertAllSucceeded } = bind("memoryStores");

async function until(condition) {
  for (const deadline = Date.now() + 30_000; !(await condition()); await pause(20)) {
    assert.ok(Date.now() < deadline, "gave up waiting");
  }
}

test("a sorted-map item is created, read, updated and deleted", async () => {
  const at = { sortedMap: "laps", itemId: "eu::7" };
  const item = { id: at.itemId, value: { track: "<dunes>" }, ttl: "300s", numericSortKey: 71.5 };
  const { data: created } = await api.createSortedMapItem({ ...at, item });
  assert.equal(created.path, "cloud/v2/universes/1/memory-store/sorted-maps/laps/items/eu%3A%3A7");
  assert.deepEqual([created.id, created.value, created.numericSortKey], [item.id, item.value, 71.5]);
  assert.ok(created.expireTime.getTime() > 0);
  assert.deepEqual((await api.sortedMapItem(at)).data, created);
  await assert.rejects(api.createSortedMapItem({ ...at, item }), refusedWith(409, "ALREADY_EXISTS"));

  const { data: updated } = await api.updateSortedMapItem({ ...at, updatedItemData: { value: 2, stringSortKey: "s" } });
  assert.deepEqual([updated.value, updated.stringSortKey, updated.numericSortKey], [2, "s", undefined]);
  assert.deepEqual(updated.expireTime, created.expireTime);

  await assert.rejects(api.deleteSortedMapItem({ ...at, etag: created.etag }), refusedWith(409, "ABORTED"));
  await api.deleteSortedMapItem({ ...at, etag: updated.etag });
  await assert.rejects(api.sortedMapItem(at), refusedWith(404, "NOT_FOUND"));
  await assert.rejects(api.updateSortedMapItem({ ...at, updatedItemData: { value: 3 } }), refusedWith(404, "NOT_FOUND"));
  assert.equal((await api.updateSortedMapItem({ ...at, updatedItemData: { value: 3 }, allowMissing: true })).data.value, 3);
});

test("a sorted map is listed in pages, in order and through a filter", async () => {
  const sortedMap = "board";
  for (const [numericSortKey, id] of [..."edcba"].entries()) {
    await api.createSortedMapItem({ sortedMap, item: { id, value: 1, ttl: "300s", numericSortKey } });
  }
  const pages = async (args) => {
    const seen = [];
    for await (const { data } of await api.listSortedMapItems({ sortedMap, maxPageSize: 2, ...args })) {
      seen.push(data.map((item) => item.id).join(""));
    }
    return seen;
  };
  assert.deepEqual(await pages({}), ["ed", "cb", "a"]);
  assert.deepEqual(await pages({ orderBy: "desc", filter: "sortKey > 0 && sortKey < 4" }), ["bc", "d"]);
  assert.deepEqual(await pages({ sortedMap: "unknown" }), []);
});

test("a flush erases the memory store", async () => {
  const at = { sortedMap: "doomed", itemId: "k" };
  await api.updateSortedMapItem({ ...at, updatedItemData: { value: 1 }, allowMissing: true });
  await api.enqueueItem({ queue: "doomed", item: { name: "n", value: 1, ttl: "300s" } });
  const { data } = await api.flushAllQueues();
  const poll = { url: `https://apis.roblox.com/${data.path}`, method: "GET", headers: { "x-api-key": cloudKey } };
  await until(async () => (await adapter(poll)).body.done);
  await assert.rejects(api.sortedMapItem(at), refusedWith(404, "NOT_FOUND"));
  await assert.rejects(api.readQueueItems({ queue: "doomed" }), refusedWith(404, "NOT_FOUND"));
});

// The Go test that runs this file checks that the queue is left with only ana.
test("queue items are added, read and dequeued", async () => {
  const queue = "lobby";
  const { data: added } = await api.enqueueItem({ queue, item: { name: "ana", value: 1, ttl: "300s" } });
  assert.deepEqual([added.data, added.priority], [{ name: "ana", value: 1 }, 0]);
  await api.enqueueItem({ queue, item: { name: "bo", value: 2, ttl: "300s", priority: 5 } });

  const read = (args) => api.readQueueItems({ queue, invisibilityTimeoutSeconds: 300, ...args });
  assert.equal((await read({ limit: 3, allOrNothing: true })).response.statusCode, 204);
  const { data: first } = await read({ limit: 1 });
  assert.deepEqual(first.items, [{ name: "bo", value: 2 }]);
  await api.dequeueItems({ queue, readId: first.readId });
  assert.deepEqual((await read({ limit: 2 })).data.items, [{ name: "ana", value: 1 }]);
});

test("each of the package's memory-store calls has succeeded", () => {
  assertAllSucceeded(9);
});

test("the adapter sends to its loopback address only", async () => {
  const sent = [];
  const record = async (url, { redirect }) => {
    sent.push([new URL(url).host, redirect]);
    return new Response();
  };
  assert.throws(() => loopbackAdapter("127.0.0.1:1@host.invalid", record), /not a loopback address/);
  const recording = loopbackAdapter(address, record);
  await assert.rejects(recording({ url: "https://apis.roblox.com.invalid/" }), /not an Open Cloud URL/);
  await recording({ url: "https://apis.roblox.com//host.invalid/" });
  assert.deepEqual(sent, [[address, "error"]]);
});
