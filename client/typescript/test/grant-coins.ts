// Grants coins and fills a queue until standard input closes. For each line of input, it prints a line once every
// worker has completed a new round. Its last line is a summary in JSON. Any error ends the process.
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";

import { createClient } from "./setup.ts";

const WORKER_COUNT = 12;

const sentKeys = new Set<unknown>();
let resendCount = 0;
subscribe("http.client.request.start", (message) => {
  const key = (message as { request: ClientRequest }).request.getHeader("idempotency-key");
  resendCount += Number(key !== undefined && sentKeys.has(key));
  sentKeys.add(key);
});

const rounds = Array<number>(WORKER_COUNT).fill(0);
let awaitedRounds: number[] | undefined;

async function runWorker(worker: number): Promise<void> {
  using client = createClient({ retryForMs: 60_000 });
  for (let round = 1; !process.stdin.readableEnded; round++) {
    await Promise.all([
      client.getDataStore("coins").increment("ana", 100),
      client.getHashMap("coins").increment("ana", 100),
      client.getDataStore<number>("coins").update(`player-${worker}`, (coins = 0) => coins + 100),
      client.getQueue("rewards").add(`${worker}-${round}`),
    ]);
    rounds[worker] = round;
    if (awaitedRounds?.every((awaited, i) => (rounds[i] ?? 0) >= awaited)) {
      awaitedRounds = undefined;
      console.log("progress");
    }
  }
}

process.stdin.on("data", () => (awaitedRounds = rounds.map((round) => round + 2)));
await Promise.all(rounds.map((_, worker) => runWorker(worker)));
console.log(JSON.stringify({ rounds, resendCount }));
