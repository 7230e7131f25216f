"use strict";

const { bind, refusedWith } = require("./setup");
const assert = require("node:assert/strict");
const { test } = require("node:test");

const notFound = refusedWith(404, "NOT_FOUND");
const invalid = refusedWith(400, "INVALID_ARGUMENT");

// pages follows a listing to its end, and returns what name makes of each page's items.
async function pages(listing, name = (item) => item.id) {
  const seen = [];
  for await (const { data } of await listing) {
    seen.push(data.map(name).join(" "));
  }
  return seen;
}

test("standard stores, v2", async () => {
  const { api, assertAllSucceeded } = bind("standardDataStores_V2", { dataStore: "Guilds" });
  for (const scope of [undefined, "eu"]) {
    const at = { scope, entryId: "owls/7" };
    const fields = { value: { name: "<é😀>", ranks: [] }, users: [9], attributes: { tier: 2 } };
    const { data: created } = await api.createStandardDataStoreEntry({ ...at, ...fields });
    assert.equal(created.path, `universes/1/data-stores/Guilds/${scope ? "scopes/eu/" : ""}entries/owls:7`);
    assert.deepEqual([created.value, created.users, created.attributes], [fields.value, ["users/9"], fields.attributes]);
    assert.ok(created.createTime.getTime() > 0);
    assert.deepEqual((await api.standardDataStoreEntry(at)).data, created);
    assert.deepEqual((await api.standardDataStoreEntry({ ...at, revisionId: created.revisionId })).data.value, fields.value);
    await assert.rejects(api.createStandardDataStoreEntry({ ...at, ...fields }), invalid);

    assert.deepEqual((await api.updateStandardDataStoreEntry({ ...at, value: 40 })).data.users, []);
    assert.equal((await api.incrementStandardDatastoreEntry({ ...at, amount: 2 })).data.value, 42);
    assert.equal((await api.deleteStandardDataStoreEntry(at)).data, true);
    await assert.rejects(api.standardDataStoreEntry(at), notFound);
    await assert.rejects(api.updateStandardDataStoreEntry({ ...at, value: 1 }), notFound);

    const revisions = (args) => pages(api.listStandardDataStoreEntryRevisions({ ...at, limit: 1, ...args }), (r) => r.state);
    assert.deepEqual(await revisions({ createdAfter: created.createTime, createdBefore: new Date("2999-01-01") }), ["DELETED", "ACTIVE"]);
    assert.deepEqual(await revisions({ createdBefore: new Date("2001-01-01") }), []);
    for (const entryId of ["ants", "apes", "asps", "bees"]) {
      await api.updateStandardDataStoreEntry({ scope, entryId, value: 1, allowMissing: true });
    }
  }
  assert.deepEqual(await pages(api.listStandardDataStoreEntries({ scope: "eu", prefix: "a", limit: 2 })), ["ants apes", "asps"]);
  assert.deepEqual(await pages(api.listStandardDataStoreEntries({ prefix: "b" })), ["global/bees"]);
  assert.deepEqual(await pages(api.listStandardDataStores({ prefix: "Gu" })), ["Guilds"]);

  const { data: first } = await api.createStandardDataStoreSnapshot();
  assert.equal(first.newSnapshotTaken, true);
  assert.deepEqual((await api.createStandardDataStoreSnapshot()).data, { ...first, newSnapshotTaken: false });
  assertAllSucceeded(9);
});

test("standard stores, v1", async () => {
  const { api, assertAllSucceeded } = bind("standardDataStores_V1", { datastoreName: "Pets" });
  const at = { scope: "eu", entryKey: "a/b" };
  const fields = { entryValue: { name: "<Rex>" }, entryUserIds: [9, 10], entryAttributes: { café: "crème" } };
  const { data: written } = await api.setStandardDatastoreEntry({ ...at, ...fields, exclusiveCreate: true });
  assert.deepEqual([written.deleted, written.contentLength], [false, JSON.stringify(fields.entryValue).length]);

  const { data: read } = await api.standardDatastoreEntry(at);
  const { entryVersion, entryCreatedTime, entryUserIds, entryAttributes } = read.metadata;
  assert.deepEqual({ entryValue: read.entry, entryUserIds, entryAttributes }, fields);
  assert.deepEqual([read.checksumsMatch, entryVersion, entryCreatedTime], [true, written.version, written.objectCreatedTime]);
  assert.deepEqual((await api.standardDatastoreEntryOfVersion({ ...at, versionId: written.version })).data, read);

  const conditional = { ...at, entryValue: "40", matchVersion: written.version };
  await api.setStandardDatastoreEntry(conditional);
  await assert.rejects(api.setStandardDatastoreEntry(conditional), (error) => error.response.statusCode === 412);
  assert.equal((await api.incrementStandardDatastoreEntry({ ...at, incrementBy: 2 })).data, 42);
  assert.equal((await api.deleteStandardDatastoreEntry(at)).data, true);
  await assert.rejects(api.standardDatastoreEntry(at), notFound);
  const versions = api.listStandardDatastoreEntryVersions({ ...at, sortOrder: "Descending", startTime: written.createdTime, limit: 1 });
  assert.deepEqual(await pages(versions, (version) => version.deleted), ["true", "false"]);

  await api.setStandardDatastoreEntry({ entryKey: "c", entryValue: [1] });
  await api.setStandardDatastoreEntry({ datastoreName: "Pets2", entryKey: "c", entryValue: [1] });
  assert.deepEqual(await pages(api.standardDatastoreKeys({ allScopes: true, limit: 1 }), String), ["a/b", "c"]);
  assert.deepEqual(await pages(api.listStandardDatastores({ prefix: "Pets" }), (store) => store.name), ["Pets", "Pets2"]);
  assertAllSucceeded(8);
});

test("ordered stores, v2", async () => {
  const { api, assertAllSucceeded } = bind("orderedDataStores_V2", { dataStoreId: "Laps", scope: "global" });
  assert.deepEqual(await pages(api.listOrderedDatastoreEntries({})), []);
  for (const [entryValue, entryId] of [..."edcba"].entries()) {
    assert.equal((await api.createOrderedDataStoreEntry({ entryId, entryValue })).data.value, entryValue);
  }
  await assert.rejects(api.createOrderedDataStoreEntry({ entryId: "a", entryValue: 1 }), invalid);
  assert.deepEqual(await pages(api.listOrderedDatastoreEntries({ limit: 2 })), ["e d", "c b", "a"]);
  assert.deepEqual(await pages(api.listOrderedDatastoreEntries({ limit: 2, sortOrder: "Desc", moreThanOrEq: 1, lessThanOrEq: 3 })), ["b c", "d"]);

  const at = { entryId: "mia" };
  await assert.rejects(api.updateOrderedDataStoreEntry({ ...at, newEntryValue: 12 }), notFound);
  await api.updateOrderedDataStoreEntry({ ...at, newEntryValue: 12, allowIfMissing: true });
  const { data } = await api.incrementOrderedDataStoreEntry({ ...at, incrementBy: 3 });
  assert.deepEqual(data, { path: "universes/1/ordered-data-stores/Laps/scopes/global/entries/mia", id: "mia", value: 15 });
  assert.deepEqual((await api.orderedDataStoreEntry(at)).data, data);
  assert.equal((await api.deleteOrderedDataStoreEntry(at)).data, true);
  await assert.rejects(api.orderedDataStoreEntry(at), notFound);
  assertAllSucceeded(6);
});

test("ordered stores, v1", async () => {
  const { api, assertAllSucceeded } = bind("orderedDataStores_V1", { orderedDataStore: "Wins", scope: "eu" });
  assert.deepEqual((await api.listOrderedDatastoreEntries({})).data, []);
  for (const [value, id] of [..."edcba"].entries()) {
    assert.equal((await api.createOrderedDatastoreEntry({ id, value })).data.value, value);
  }
  assert.deepEqual(await pages(api.listOrderedDatastoreEntries({ maxPageSize: 2, orderBy: "desc", filter: "entry <= 2" })), ["c d", "e"]);

  const at = { id: "mia" };
  await assert.rejects(api.updateOrderedDatastoreEntry({ ...at, newValue: 12 }), notFound);
  await api.updateOrderedDatastoreEntry({ ...at, newValue: 12, createIfNoEntryExists: true });
  const { data } = await api.incrementOrderedDatastoreEntry({ ...at, incrementBy: -20 });
  assert.deepEqual(data, { path: "universes/1/orderedDataStores/Wins/scopes/eu/entries/mia", id: "mia", value: -8 });
  assert.deepEqual((await api.orderedDatastoreEntry(at)).data, data);
  assert.equal((await api.deleteOrderedDatastoreEntry(at)).data, true);
  await assert.rejects(api.orderedDatastoreEntry(at), notFound);
  assertAllSucceeded(6);
});
