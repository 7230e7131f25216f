import { randomUUID } from "node:crypto";

import { NotFoundError, PlayshardError, ignoreNotFound } from "./errors.ts";
import { type WatchOptions, openWatch } from "./events.ts";
import { decodeFloat, encodeFloat, formatDuration, requireValue } from "./json.ts";
import type { Schemas } from "./routes.ts";
import { type CallOptions, type Transport, type WriteOptions, checkRange } from "./transport.ts";

const QUEUE = "/memory-store/queues/{name}/items";

/** A longer wait is split into several reads, so that each one's retries arrive while its key is kept. */
const MAX_WAIT_MS = 20_000;

export interface QueueItem<T> {
  id: string;
  value: T;
  priority: number;
  expiresAt: Date;
}

export interface QueueBatch<T> {
  readId: string;
  items: QueueItem<T>[];
}

export interface ReadOptions extends CallOptions {
  /** The default is 1, and a count above 200 is lowered. */
  count?: number;
  allOrNothing?: boolean;
  /** How long the items stay hidden. The default is 30,000. */
  invisibilityMs?: number;
  /** How long to wait for items. The default is 0, and it may be Infinity. */
  waitMs?: number;
}

function convertItem<T>(body: Schemas["QueueItem"]): QueueItem<T> {
  return { id: body.id, value: body.data as T, priority: decodeFloat(body.priority), expiresAt: new Date(body.expireTime) };
}

export class Queue<T> {
  readonly name: string;
  readonly #transport: Transport;

  constructor(transport: Transport, name: string) {
    this.#transport = transport;
    this.name = name;
  }

  #buildInput<Query extends object>(query: Query) {
    return { path: { name: this.name }, query: { scope: this.#transport.scope, ...query } };
  }

  async add(value: T, options: WriteOptions & { priority?: number; ttlMs?: number } = {}): Promise<QueueItem<T>> {
    const body = { data: requireValue(value), priority: encodeFloat("priority", options.priority ?? 0), ttl: formatDuration("ttlMs", options.ttlMs) };
    return convertItem(await this.#transport.sendWrite("post", QUEUE, { ...this.#buildInput({}), body }, options));
  }

  /** Takes items and hides them, or returns undefined if too few are visible. Call `discard` once they are processed. */
  async read(options: ReadOptions = {}): Promise<QueueBatch<T> | undefined> {
    let remainingMs = checkRange("waitMs", options.waitMs ?? 0, 0, Infinity);
    for (;;) {
      const batch = await this.#readOnce(Math.min(remainingMs, MAX_WAIT_MS), options);
      remainingMs -= MAX_WAIT_MS;
      if (batch || remainingMs <= 0) {
        return batch;
      }
    }
  }

  async #readOnce(waitMs: number, { count, allOrNothing, invisibilityMs, signal }: ReadOptions): Promise<QueueBatch<T> | undefined> {
    const idempotencyKey = randomUUID();
    const input = this.#buildInput({
      count,
      allOrNothing,
      invisibilityWindow: formatDuration("invisibilityMs", invisibilityMs),
      waitTimeout: formatDuration("waitMs", waitMs),
    });
    try {
      const { readId, items } = await this.#transport.sendWrite("get", `${QUEUE}:read`, input, { idempotencyKey, waitMs, signal });
      return { readId, items: items.map(convertItem<T>) };
    } catch (error) {
      if (error instanceof NotFoundError) {
        return undefined;
      }
      if (signal?.aborted || (error instanceof PlayshardError && error.outcomeUnknown)) {
        // If this fails too, the items become visible when their invisibility ends.
        this.#transport.sendWrite("post", `${QUEUE}:abandon`, { ...this.#buildInput({}), body: { readKey: idempotencyKey } }).catch(() => undefined);
      }
      throw error;
    }
  }

  /** Deletes the items of a read, if they are still hidden. */
  async discard(readId: string, options?: WriteOptions): Promise<void> {
    await this.#transport.sendWrite("post", `${QUEUE}:discard`, { ...this.#buildInput({}), body: { readId } }, options);
  }

  /** Hides a read's items for `invisibilityMs` from now, and returns their ids. It returns [] if the read hides none. */
  async extend(readId: string, invisibilityMs: number, options?: WriteOptions): Promise<string[]> {
    const body = { readId, invisibilityWindow: formatDuration("invisibilityMs", invisibilityMs) };
    return (await this.#transport.sendWrite("post", `${QUEUE}:extend`, { ...this.#buildInput({}), body }, options).catch(ignoreNotFound))?.ids ?? [];
  }

  /** Removes one item by its id. */
  async cancel(id: string, options?: WriteOptions): Promise<{ removed: boolean; wasHidden: boolean }> {
    return this.#transport.sendWrite("post", `${QUEUE}:cancel`, this.#buildInput({ id }), options);
  }

  async getSize({ excludeInvisible, signal }: CallOptions & { excludeInvisible?: boolean } = {}): Promise<number> {
    return (await this.#transport.sendRead("get", `${QUEUE}:size`, this.#buildInput({ excludeInvisible }), { signal })).size;
  }

  /** Returns once the watch is active. */
  watch(options: WatchOptions = {}) {
    return openWatch(this.#transport, `${QUEUE}:watch`, this.name, convertItem<T>, options);
  }
}
