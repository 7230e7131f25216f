// Gives 10 currency to every player in the data store "Inventory", over the Open Cloud REST API.
// It needs Node.js 26 or later, and an API key for one universe with the permissions
// universe-datastores.objects:list, :read and :update.
//
//   API_KEY=... node grant-currency.mjs

import { setTimeout as sleep } from "node:timers/promises";

const { API_KEY: apiKey, BASE_URL: baseUrl = "http://127.0.0.1:7401/cloud/v2/", UNIVERSE: universe = "" } = process.env;
const store = "Inventory";
const amount = 10;

// sendRequest retries a throttled request after its retry-after delay. A throttled request wrote nothing.
async function sendRequest(method, path, body) {
  for (;;) {
    const response = await fetch(baseUrl + path, {
      method,
      headers: { "x-api-key": apiKey, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (response.ok) {
      return JSON.parse(text);
    }
    if (response.status !== 429 || !/"reason":"\w+Throttled"/.test(text)) {
      throw Object.assign(new Error(`${method} ${path}: ${response.status} ${text.trim()}`), { status: response.status });
    }
    await sleep(1000 * Number(response.headers.get("retry-after")));
  }
}

// An empty universe id stands for the key's only universe.
async function* listEntries() {
  let pageToken = "";
  do {
    const page = await sendRequest("GET", `universes/${universe}/data-stores/${store}/entries?pageToken=${pageToken}`);
    yield* page.dataStoreEntries;
    pageToken = page.nextPageToken;
  } while (pageToken);
}

// grantCurrency sends back the whole entry that it read. That keeps the users and attributes, which an update
// would otherwise clear, and the etag makes it start over if a game server has written in between.
// JavaScript rounds integers beyond 2^53, so a value that has any needs a parser that keeps them.
async function grantCurrency(path) {
  for (;;) {
    try {
      const entry = await sendRequest("GET", path);
      const currency = entry.value?.currency;
      if (typeof currency !== "number") {
        return "skipped, as it has no currency";
      }
      entry.value.currency += amount;
      await sendRequest("PATCH", path, entry);
      return `${currency} -> ${entry.value.currency}`;
    } catch (error) {
      if (error.status === 404) {
        return "skipped, as it has been removed";
      }
      if (error.status !== 409) {
        throw error;
      }
    }
  }
}

try {
  if (!apiKey) {
    throw new Error("set API_KEY to an API key");
  }
  for await (const { id, path } of listEntries()) {
    console.log(`${JSON.stringify(id)}: ${await grantCurrency(path)}`);
  }
} catch (error) {
  console.error([error.message, error.cause?.message].filter(Boolean).join(": "));
  process.exitCode = 1;
}
