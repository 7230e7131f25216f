import { type PlayshardError, createError, ignoreNotFound } from "./errors.ts";
import { type WatchOptions, openWatch } from "./events.ts";
import { decodeFloat, encodeFloat, encodeNumber, formatDuration, requireValue } from "./json.ts";
import { iteratePages, retryOnConflict } from "./loops.ts";
import type { Schemas } from "./routes.ts";
import type { CallOptions, Transport, WriteOptions } from "./transport.ts";

const HASH_MAP = "/memory-store/hash-maps/{name}/items";
const SORTED_MAP = "/memory-store/sorted-maps/{name}/items";
type ItemsRoute = typeof HASH_MAP | typeof SORTED_MAP;

export type SortKey = number | string;

export interface MapItem<T> {
  key: string;
  value: T;
  sortKey?: SortKey;
  etag: string;
  /** Truncated to seconds. */
  expiresAt: Date;
}

export interface SetOptions extends WriteOptions {
  /** Without it, an existing item keeps its deadline and a new one gets the longest expiration. */
  ttlMs?: number;
  /** Throws a ConflictError unless the item has this etag or, for null, is absent. */
  etag?: string | null;
}

export interface UpdateOptions extends CallOptions {
  ttlMs?: number;
}

export interface IncrementOptions extends WriteOptions {
  ttlMs?: number;
  /** Applies `ttlMs` to a new key only. */
  keepDeadline?: boolean;
}

/** A write of a batch. It replaces the whole item, so without `ttlMs` the item gets the longest expiration. */
export interface BatchWrite<T> extends Pick<SetOptions, "ttlMs" | "etag"> {
  key: string;
  value: T;
  /** Sorted maps only. */
  sortKey?: SortKey;
}

export interface ListOptions extends CallOptions {
  /** Each item of a page costs a request unit, whether or not the loop reaches it. The default is 100. */
  pageSize?: number;
}

function convertItem<T>(body: Schemas["MapItem"]): MapItem<T> {
  const sortKey = body.numericSortKey === undefined ? body.stringSortKey : decodeFloat(body.numericSortKey);
  return { key: body.id, value: body.value as T, ...(sortKey !== undefined && { sortKey }), etag: body.etag, expiresAt: new Date(body.expireTime) };
}

function encodeSortKey(sortKey: SortKey | undefined) {
  if (typeof sortKey === "string") {
    return { stringSortKey: sortKey };
  }
  return { numericSortKey: sortKey === undefined ? null : encodeFloat("sortKey", sortKey) };
}

/** Returns `etag`, which must not be empty: the server would take that for an unconditional write. */
export function checkEtag<Etag extends string | null | undefined>(etag: Etag): Etag {
  if (etag === "") {
    throw new TypeError("etag is empty, expected the etag of an item");
  }
  return etag;
}

/** The calls that hash maps and sorted maps share. */
abstract class MemoryMap<T> {
  readonly name: string;
  protected readonly transport: Transport;
  readonly #items: ItemsRoute;

  constructor(transport: Transport, items: ItemsRoute, name: string) {
    this.transport = transport;
    this.#items = items;
    this.name = name;
  }

  protected buildInput<Query extends object>(query: Query, id?: string) {
    return { path: { name: this.name, id }, query: { scope: this.transport.scope, ...query } };
  }

  async get(key: string, options?: CallOptions): Promise<MapItem<T> | undefined> {
    return this.transport.sendRead("get", `${this.#items}/{id}`, this.buildInput({}, key), options).then(convertItem<T>, ignoreNotFound);
  }

  /** Removes the item, if there is one. */
  async remove(key: string, options: WriteOptions & { etag?: string } = {}): Promise<void> {
    await this.transport.sendWrite("delete", `${this.#items}/{id}`, this.buildInput({ etag: checkEtag(options.etag) }, key), options);
  }

  /** Gets up to 200 keys. Each has its own result, and `item` is undefined for an absent one. */
  async getBatch(keys: string[], options?: CallOptions): Promise<{ key: string; item?: MapItem<T>; error?: PlayshardError }[]> {
    const { results } = await this.transport.sendRead("post", `${this.#items}:multiGet`, { ...this.buildInput({}), body: { keys } }, options);
    return results.map(({ id, item, error, retryAfterMs }) => ({
      key: id,
      item: item && convertItem<T>(item as Schemas["MapItem"]),
      error: error && createError(error, retryAfterMs),
    }));
  }

  /** Sets up to 200 keys, not atomically. Each has its own result. */
  async setBatch(writes: BatchWrite<T>[], options?: WriteOptions): Promise<{ key: string; etag?: string; error?: PlayshardError }[]> {
    const items = writes.map(({ key, value, sortKey, ttlMs, etag }) => ({
      id: key,
      value: requireValue(value),
      ttl: formatDuration("ttlMs", ttlMs),
      ...(etag === null ? { exclusiveCreate: true } : { etag: checkEtag(etag) }),
      ...encodeSortKey(sortKey),
    }));
    const { results } = await this.transport.sendWrite("post", `${this.#items}:multiSet`, { ...this.buildInput({}), body: { items } }, options);
    return results.map(({ id, item, error, retryAfterMs }) => ({
      key: id,
      etag: (item as Schemas["MapItem"] | undefined)?.etag,
      error: error && createError(error, retryAfterMs),
    }));
  }

  /** Returns once the watch is active. With `key`, it reports that item alone. */
  watch(options: WatchOptions & { key?: string } = {}) {
    return openWatch(this.transport, `${this.#items}:watch`, this.name, convertItem<T>, options);
  }

  protected async setItem(key: string, value: T, sortKey: SortKey | undefined, options: SetOptions): Promise<MapItem<T>> {
    const body = { value: requireValue(value), ttl: formatDuration("ttlMs", options.ttlMs), ...encodeSortKey(sortKey) };
    if (options.etag === null) {
      return convertItem(await this.transport.sendWrite("post", this.#items, { ...this.buildInput({ id: key }), body }, options));
    }
    const input = this.buildInput({ allowMissing: true, etag: checkEtag(options.etag) }, key);
    return convertItem(await this.transport.sendWrite("patch", `${this.#items}/{id}`, { ...input, body }, options));
  }

  protected updateItem(
    key: string,
    transform: (current: MapItem<T> | undefined) => Promise<{ value: T; sortKey?: SortKey } | undefined>,
    { ttlMs, signal }: UpdateOptions,
  ): Promise<MapItem<T> | undefined> {
    return retryOnConflict(this.transport, signal, async () => {
      const current = await this.get(key, { signal });
      const etag = current?.etag ?? null;
      const next = await transform(current);
      return async () => next && this.setItem(key, next.value, next.sortKey, { ttlMs, signal, etag });
    });
  }

  protected async incrementItem(key: string, amount: number | bigint, initialValue: T | undefined, options: IncrementOptions) {
    const body = { amount: encodeNumber(amount), ttl: formatDuration("ttlMs", options.ttlMs), initialValue };
    const input = this.buildInput({ id: key, keepDeadline: options.keepDeadline });
    return convertItem<T>(await this.transport.sendWrite("post", `${this.#items}:increment`, { ...input, body }, options));
  }
}

export class HashMap<T> extends MemoryMap<T> {
  constructor(transport: Transport, name: string) {
    super(transport, HASH_MAP, name);
  }

  set(key: string, value: T, options: SetOptions = {}): Promise<MapItem<T>> {
    return this.setItem(key, value, undefined, options);
  }

  /** Stores what `transform` returns, and calls it again after a conflict. If it returns undefined, nothing is written. */
  update(key: string, transform: (current: T | undefined) => T | undefined | Promise<T | undefined>, options: UpdateOptions = {}) {
    const transformItem = async (current: MapItem<T> | undefined) => {
      const value = await transform(current?.value);
      return value === undefined ? undefined : { value };
    };
    return this.updateItem(key, transformItem, options);
  }

  /** Adds `amount` to the value, and returns the sum, which is a bigint if it is an unsafe integer. */
  async increment(key: string, amount: number | bigint, options: IncrementOptions = {}): Promise<number | bigint> {
    return (await this.incrementItem(key, amount, undefined, options)).value as number | bigint;
  }

  listKeys({ pageSize = 100, signal }: ListOptions = {}): AsyncGenerator<string> {
    return iteratePages(
      (pageToken) => this.transport.sendRead("get", HASH_MAP, this.buildInput({ maxPageSize: pageSize, pageToken }), { signal }),
      (page) => page.items.map((item) => item.id),
    );
  }
}

export class SortedMap<T> extends MemoryMap<T> {
  constructor(transport: Transport, name: string) {
    super(transport, SORTED_MAP, name);
  }

  /** Without `sortKey`, the item has none afterwards. */
  set(key: string, value: T, options: SetOptions & { sortKey?: SortKey } = {}): Promise<MapItem<T>> {
    return this.setItem(key, value, options.sortKey, options);
  }

  /** As HashMap.update, but `transform` gets and returns the sort key too. */
  update<Next extends { value: T; sortKey?: SortKey } | undefined>(
    key: string,
    transform: (current: MapItem<T> | undefined) => Next | Promise<Next>,
    options: UpdateOptions = {},
  ) {
    return this.updateItem(key, async (current) => transform(current), options);
  }

  /** Adds `amount` to the sort key. A new item gets `initialValue`, which is {} by default. */
  increment(key: string, amount: number, options: IncrementOptions & { initialValue?: T } = {}): Promise<MapItem<T>> {
    return this.incrementItem(key, amount, options.initialValue, options);
  }

  /** Yields items by sort key, then key. `filter` is that of the REST route, such as "sortKey > 7". */
  list({ pageSize = 100, descending, filter, signal }: ListOptions & { descending?: boolean; filter?: string } = {}): AsyncGenerator<MapItem<T>> {
    const query = { maxPageSize: pageSize, orderBy: descending ? "desc" : "asc", filter } as const;
    return iteratePages(
      (pageToken) => this.transport.sendRead("get", SORTED_MAP, this.buildInput({ ...query, pageToken }), { signal }),
      (page) => page.items.map(convertItem<T>),
    );
  }

  /** Returns the key's rank, from 1, and the item among its neighbours, of which the first has `firstRank`. */
  async getRank(key: string, { descending, before, after, signal }: CallOptions & { descending?: boolean; before?: number; after?: number } = {}) {
    const input = this.buildInput({ id: key, orderBy: descending ? "desc" : "asc", before, after } as const);
    const ranking = await this.transport.sendRead("get", `${SORTED_MAP}:rank`, input, { signal }).catch(ignoreNotFound);
    return ranking && { ...ranking, items: ranking.items.map(convertItem<T>) };
  }

  async getSize(options?: CallOptions): Promise<number> {
    return (await this.transport.sendRead("get", `${SORTED_MAP}:size`, this.buildInput({}), options)).size;
  }
}
