// Playshard from Node.js, with nothing but its .proto files: a leaderboard, a watch and a data store.
import { on } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const { PLAYSHARD_ADDR = "127.0.0.1:7400", PLAYSHARD_API_KEY } = process.env;
if (!PLAYSHARD_API_KEY) {
  console.error("Set PLAYSHARD_API_KEY to the key that `playshard dev` prints.");
  process.exit(2);
}

const definition = loader.loadSync(["memory_store", "data_store", "watch"].map((file) => `playshard/v1/${file}.proto`), {
  includeDirs: [fileURLToPath(new URL("../../proto", import.meta.url))],
  longs: String, // Versions and fencing tokens do not fit a number.
  enums: String,
  defaults: true,
});
const { MemoryStore, DataStore, Watcher } = grpc.loadPackageDefinition(definition).playshard.v1;
const [memory, data, watcher] = [MemoryStore, DataStore, Watcher].map((Service) => new Service(PLAYSHARD_ADDR, grpc.credentials.createInsecure()));

const metadata = new grpc.Metadata();
metadata.set("x-api-key", PLAYSHARD_API_KEY);
const callMethod = (service, method, request) => promisify(service[method].bind(service))({ universe: 1, ...request }, metadata);
const board = { name: "node-scores" };

// A watch is active once its first message arrives, so no later write is missed.
const watch = watcher.Watch({ universe: 1, kind: "SORTED_MAP", ...board, key: "ana" }, metadata);
const messages = on(watch, "data");
await messages.next();

for (const [key, points] of [["ana", 30], ["bo", 50], ["cy", 10]]) {
  await callMethod(memory, "SortedMapIncrement", { ...board, key, delta: String(points) });
}
const { items } = await callMethod(memory, "SortedMapRange", { ...board, descending: true, count: 10 });
console.log("top:", items.map((item) => `${item.key} ${item.sortKey.number}`).join(", "));
const { rank, size, units } = await callMethod(memory, "SortedMapRank", { ...board, key: "ana", descending: true });
console.log(`ana is ${rank} of ${size}, which cost ${units} unit`);

const { value: [{ changes: [change] }] } = await messages.next();
console.log(`watched: ${change.type} ${change.item.key} ${change.item.sortKey.number}`);
watch.cancel();

// Values are JSON text. A write that names a version succeeds only while that is the latest.
const profile = { store: "node-profiles", key: "ana" };
const { entry } = await callMethod(data, "Set", { ...profile, value: JSON.stringify({ coins: 100 }) });
for (const coins of [90, 80]) {
  try {
    await callMethod(data, "Set", { ...profile, value: JSON.stringify({ coins }), ifVersion: entry.version });
  } catch (error) {
    if (error.code !== grpc.status.ABORTED) throw error;
    console.log(`not saved: ${coins} coins, as the version has changed`);
  }
}
console.log("saved:", (await callMethod(data, "Get", profile)).entry.value);
