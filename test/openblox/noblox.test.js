"use strict";

const { blockedAttempts } = require("./loopback");
const assert = require("node:assert/strict");
const net = require("node:net");
const { test } = require("node:test");
const noblox = require("noblox.js");

const universeId = 1;
noblox.setAPIKey(process.env.PLAYSHARD_API_KEY);

// noblox_test.go has written this key three times, an hour apart, at these times.
const versioned = { universeId, datastoreName: "Profiles", entryKey: "ana" };
const writeTimes = process.env.WRITE_TIMES.split(",").map((time) => new Date(time));

// listPages follows a listing until its cursor is "", and returns the array named field of each page.
async function listPages(list, args, field) {
  const pages = [];
  let cursor;
  do {
    const page = await list({ ...args, limit: 2, cursor });
    pages.push(page[field]);
    cursor = page.nextPageCursor;
    assert.equal(typeof cursor, "string");
  } while (cursor !== "");
  return pages;
}

const selectField = (pages, field) => pages.map((page) => page.map((item) => item[field]));

test("lists stores to their end", async () => {
  for (const datastoreName of ["List1", "List2", "List3"]) {
    await noblox.setDatastoreEntry({ universeId, datastoreName, entryKey: "k", body: 1 });
  }
  const pages = await listPages(noblox.getDatastores, { universeId, prefix: "List" }, "datastores");
  assert.deepEqual(selectField(pages, "name"), [["List1", "List2"], ["List3"]]);
});

test("lists keys to their end", async () => {
  const store = { universeId, datastoreName: "Keys" };
  for (const entryKey of ["a", "b/é", "c d"]) {
    await noblox.setDatastoreEntry({ ...store, entryKey, body: 1 });
  }
  for (const scope of ["global", true]) {
    const pages = await listPages(noblox.getDatastoreKeys, { ...store, scope }, "keys");
    assert.deepEqual(selectField(pages, "key"), [["a", "b/é"], ["c d"]]);
  }
});

test("lists versions to their end", async () => {
  const pages = await listPages(noblox.getDatastoreEntryVersions, versioned, "versions");
  assert.deepEqual(selectField(pages, "createdTime"), [writeTimes.slice(0, 2), writeTimes.slice(2)]);
});

test("lastModified is the time of the version that was read", async () => {
  const truncateToSeconds = (time) => new Date(time - time.getMilliseconds());
  const { data, metadata } = await noblox.getDatastoreEntry(versioned);
  assert.deepEqual([data, metadata.robloxEntryCreatedTime, metadata.lastModified], [2, writeTimes[0], truncateToSeconds(writeTimes[2])]);

  const { versions } = await noblox.getDatastoreEntryVersions(versioned);
  const past = await noblox.getDatastoreEntry({ ...versioned, versionId: versions[1].version });
  assert.deepEqual([past.data, past.metadata.lastModified], [1, truncateToSeconds(writeTimes[1])]);
});

test("sets, increments and deletes an entry", async () => {
  const entry = { universeId, datastoreName: "Coins", entryKey: "bo" };
  await noblox.setDatastoreEntry({ ...entry, body: 5, exclusiveCreate: true, robloxEntryUserIDs: [7], robloxEntryAttributes: { a: 1 } });
  const { metadata } = await noblox.getDatastoreEntry(entry);
  assert.deepEqual([metadata.robloxEntryUserIDs, metadata.robloxEntryAttributes], ["[7]", '{"a":1}']);
  assert.equal((await noblox.incrementDatastoreEntry({ ...entry, incrementBy: 2 })).data, 7);
  await noblox.deleteDatastoreEntry(entry);
  await assert.rejects(noblox.getDatastoreEntry(entry), /Entry not found/);
});

test("the client has used the network only to reach the node", () => {
  assert.deepEqual(blockedAttempts, []);
});

test("a connection to another port is blocked", async () => {
  // noblox_test.go listens on this port, and counts its connections.
  const host = "127.0.0.1";
  const port = process.env.OTHER_PORT;
  assert.throws(() => net.connect({ host, port }), /blocked/);
  await assert.rejects(fetch(`http://${host}:${port}/`));
  await assert.rejects(noblox.http(`https://${host}:${port}/`), /blocked/);
  assert.deepEqual(blockedAttempts, Array(3).fill(`connect to ${host}:${port}`));
});
