import { ignoreNotFound } from "./errors.ts";
import { encodeNumber, requireValue } from "./json.ts";
import { iteratePages, retryOnConflict } from "./loops.ts";
import { type ListOptions, checkEtag } from "./maps.ts";
import type { Schemas } from "./routes.ts";
import type { CallOptions, Transport, WriteOptions } from "./transport.ts";

const ENTRIES = "/data-stores/{name}/scopes/{scope}/entries";
const ORDERED = "/ordered-data-stores/{name}/scopes/{scope}/entries";

/** A set or an increment replaces both fields, and clears one that it omits. */
export interface EntryMetadata {
  userIds?: readonly (number | bigint)[];
  attributes?: Record<string, unknown>;
}

export interface Entry<T> {
  value: T;
  /** The id of this version. */
  etag: string;
  userIds: bigint[];
  attributes: Record<string, unknown>;
  createdAt: Date;
  updatedAt: Date;
}

/** `value` is a bigint if it is an unsafe integer. */
export interface OrderedEntry {
  key: string;
  value: number | bigint;
}

function convertEntry<T>(body: Schemas["Entry"]): Entry<T> {
  return {
    value: body.value as T,
    etag: body.etag,
    userIds: body.users.map((user) => BigInt(user.slice("users/".length))),
    attributes: body.attributes,
    createdAt: new Date(body.createTime),
    updatedAt: new Date(body.revisionCreateTime),
  };
}

function checkInteger(name: string, value: number | bigint): number | bigint {
  if (typeof value !== "bigint" && !Number.isSafeInteger(value)) {
    throw new TypeError(`${name} is ${value}, expected a safe integer or a bigint`);
  }
  return value;
}

function encodeMetadata({ userIds, attributes }: EntryMetadata) {
  return { users: userIds?.map((id) => `users/${checkInteger("each of userIds", id)}`), attributes };
}

/** One scope of a standard data store. */
export class DataStore<T> {
  readonly #transport: Transport;
  readonly #path: { name: string; scope: string };

  constructor(transport: Transport, name: string, scope: string) {
    this.#transport = transport;
    this.#path = { name, scope };
  }

  /** Gets the current entry, or with `version` an earlier one. */
  async get(key: string, { version = "latest", signal }: CallOptions & { version?: string } = {}): Promise<Entry<T> | undefined> {
    const path = { ...this.#path, key: key.concat("@", version) };
    return this.#transport.sendRead("get", `${ENTRIES}/{key}`, { path }, { signal }).then(convertEntry<T>, ignoreNotFound);
  }

  /** With `etag`, throws a ConflictError unless the entry has it or, for null, is absent. */
  async set(key: string, value: T, options: WriteOptions & EntryMetadata & { etag?: string | null } = {}): Promise<Entry<T>> {
    const body = { value: requireValue(value), ...encodeMetadata(options) };
    if (options.etag === null) {
      return convertEntry(await this.#transport.sendWrite("post", ENTRIES, { path: this.#path, query: { id: key }, body }, options));
    }
    const input = { path: { ...this.#path, key }, query: { allowMissing: true }, body: { ...body, etag: checkEtag(options.etag) } };
    return convertEntry(await this.#transport.sendWrite("patch", `${ENTRIES}/{key}`, input, options));
  }

  /**
   * Stores what `transform` returns, and calls it again after a conflict. If it returns undefined, nothing is
   * written. The entry keeps the metadata that `options` omits.
   */
  update(
    key: string,
    transform: (current: T | undefined) => T | undefined | Promise<T | undefined>,
    { userIds, attributes, signal }: CallOptions & EntryMetadata = {},
  ): Promise<Entry<T> | undefined> {
    return retryOnConflict(this.#transport, signal, async () => {
      const current = await this.get(key, { signal });
      const value = await transform(current?.value);
      const options = { userIds: userIds ?? current?.userIds, attributes: attributes ?? current?.attributes, etag: current?.etag ?? null, signal };
      return async () => (value === undefined ? undefined : this.set(key, value, options));
    });
  }

  /** Adds `amount` to a 64-bit integer, and returns the sum, which is a bigint if it is an unsafe integer. */
  async increment(key: string, amount: number | bigint, options: WriteOptions & EntryMetadata = {}): Promise<number | bigint> {
    const body = { amount: encodeNumber(checkInteger("amount", amount)), ...encodeMetadata(options) };
    const input = { path: { ...this.#path, key }, query: { int64: true }, body };
    return (await this.#transport.sendWrite("post", `${ENTRIES}/{key}:increment`, input, options)).value as number | bigint;
  }

  /** Removes the entry, and reports whether there was one. */
  async remove(key: string, options: WriteOptions & { etag?: string } = {}): Promise<boolean> {
    const input = { path: { ...this.#path, key }, query: { etag: checkEtag(options.etag) } };
    return (await this.#transport.sendWrite("delete", `${ENTRIES}/{key}`, input, options).catch(ignoreNotFound)) !== undefined;
  }

  listKeys({ prefix, pageSize = 100, signal }: ListOptions & { prefix?: string } = {}): AsyncGenerator<string> {
    const query = { maxPageSize: pageSize, filter: prefix && `id.startsWith("${prefix.replace(/["\\]/g, "\\$&")}")` };
    return iteratePages(
      (pageToken) => this.#transport.sendRead("get", ENTRIES, { path: this.#path, query: { ...query, pageToken } }, { signal }).catch(ignoreNotFound),
      (page) => page.dataStoreEntries.map((entry) => entry.id),
    );
  }

  /** Yields a key's versions, newest first. */
  listVersions(key: string, { pageSize = 100, signal }: ListOptions = {}): AsyncGenerator<{ version: string; updatedAt: Date; isDeleted: boolean }> {
    const path = { ...this.#path, key };
    return iteratePages(
      (pageToken) =>
        this.#transport.sendRead("get", `${ENTRIES}/{key}:listRevisions`, { path, query: { maxPageSize: pageSize, pageToken } }, { signal }).catch(ignoreNotFound),
      (page) => page.dataStoreEntries.map((r) => ({ version: r.revisionId, updatedAt: new Date(r.revisionCreateTime), isDeleted: r.state === "DELETED" })),
    );
  }
}

function convertOrderedPage(page: Schemas["OrderedPage"]): OrderedEntry[] {
  return page.orderedDataStoreEntries?.map(({ id, value }) => ({ key: id, value })) ?? [];
}

/** One scope of an ordered data store, whose values are 64-bit integers. */
export class OrderedDataStore {
  readonly #transport: Transport;
  readonly #path: { name: string; scope: string };

  constructor(transport: Transport, name: string, scope: string) {
    this.#transport = transport;
    this.#path = { name, scope };
  }

  #buildInput<Query extends object>(query: Query, key?: string) {
    return { path: { ...this.#path, key }, query: { int64: true, ...query } };
  }

  async get(key: string, options?: CallOptions): Promise<number | bigint | undefined> {
    return (await this.#transport.sendRead("get", `${ORDERED}/{key}`, this.#buildInput({}, key), options).catch(ignoreNotFound))?.value;
  }

  /** Gets up to 100 keys, and omits absent ones. */
  async getBatch(keys: string[], options?: CallOptions): Promise<OrderedEntry[]> {
    return convertOrderedPage(await this.#transport.sendRead("post", `${ORDERED}:batchGet`, { ...this.#buildInput({}), body: { keys } }, options));
  }

  async set(key: string, value: number | bigint, options?: WriteOptions): Promise<void> {
    const body = { value: encodeNumber(checkInteger("value", value)) };
    await this.#transport.sendWrite("patch", `${ORDERED}/{key}`, { ...this.#buildInput({ allowMissing: true }, key), body }, options);
  }

  async increment(key: string, amount: number | bigint, options?: WriteOptions): Promise<number | bigint> {
    const body = { amount: encodeNumber(checkInteger("amount", amount)) };
    return (await this.#transport.sendWrite("post", `${ORDERED}/{key}:increment`, { ...this.#buildInput({}, key), body }, options)).value;
  }

  /** Removes the entry, and reports whether there was one. */
  async remove(key: string, options?: WriteOptions): Promise<boolean> {
    return (await this.#transport.sendWrite("delete", `${ORDERED}/{key}`, { path: { ...this.#path, key } }, options).catch(ignoreNotFound)) !== undefined;
  }

  /** Yields entries by value. `filter` is that of the REST route, such as "entry >= 10". */
  list({ pageSize = 100, descending, filter, signal }: ListOptions & { descending?: boolean; filter?: string } = {}): AsyncGenerator<OrderedEntry> {
    const query = { maxPageSize: pageSize, orderBy: descending ? "value desc" : "value", filter } as const;
    return iteratePages((pageToken) => this.#transport.sendRead("get", ORDERED, this.#buildInput({ ...query, pageToken }), { signal }), convertOrderedPage);
  }
}
