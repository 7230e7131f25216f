import { randomUUID } from "node:crypto";

import { DataStore, OrderedDataStore } from "./data-stores.ts";
import { Locks } from "./locks.ts";
import { HashMap, SortedMap } from "./maps.ts";
import { Queue } from "./queue.ts";
import { Topic } from "./topic.ts";
import { type CallOptions, type ClientOptions, Transport } from "./transport.ts";

/** A game server's connection to one universe. The handles that it returns are cheap, and hold no state. */
export class Client implements Disposable {
  readonly #transport: Transport;
  readonly #runId = randomUUID();
  /** By server id, the first-time players of this run that the cluster has confirmed. */
  readonly #countedPlayers = new Map<string, number>();

  constructor(options: ClientOptions) {
    this.#transport = new Transport(options);
  }

  getHashMap<T = unknown>(name: string): HashMap<T> {
    return new HashMap(this.#transport, name);
  }

  getSortedMap<T = unknown>(name: string): SortedMap<T> {
    return new SortedMap(this.#transport, name);
  }

  getQueue<T = unknown>(name: string): Queue<T> {
    return new Queue(this.#transport, name);
  }

  getDataStore<T = unknown>(name: string, scope = "global"): DataStore<T> {
    return new DataStore(this.#transport, name, scope);
  }

  getOrderedDataStore(name: string, scope = "global"): OrderedDataStore {
    return new OrderedDataStore(this.#transport, name, scope);
  }

  /** Returns the locks in the hash map `name`, which should hold nothing else. */
  getLocks(name: string): Locks {
    return new Locks(this.#transport, name);
  }

  getTopic<T = unknown>(name: string): Topic<T> {
    return new Topic(this.#transport, name);
  }

  /**
   * Reports a game server's player count, and returns the universe's. Repeat it within `lapsesAfterMs`; zero
   * withdraws the server. `firstTimePlayers` is the server's total since this Client was created.
   */
  async reportPlayers(
    serverId: string,
    players: number,
    { firstTimePlayers, signal }: CallOptions & { firstTimePlayers?: number } = {},
  ): Promise<{ users: number; lapsesAfterMs: number }> {
    const body = { players, run: this.#runId, firstTimePlayers, countedFirstTimePlayers: this.#countedPlayers.get(serverId) };
    const report = await this.#transport.sendWrite("put", "/game-servers/{id}", { path: { id: serverId }, body }, { signal });
    if (report.countedFirstTimePlayers !== undefined) {
      this.#countedPlayers.set(serverId, Math.max(report.countedFirstTimePlayers, this.#countedPlayers.get(serverId) ?? 0));
    }
    return { users: report.users, lapsesAfterMs: 1000 * parseFloat(report.lapsesAfter) };
  }

  /** Fails the calls and streams in progress, stops renewing locks, and closes the connections. */
  close(): void {
    this.#transport.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
