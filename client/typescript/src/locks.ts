import { ConflictError, ignoreNotFound } from "./errors.ts";
import { formatDuration } from "./json.ts";
import { type CallOptions, type Transport, checkRange, computeBackoffMs, waitFor } from "./transport.ts";

const HASH_MAP = "/memory-store/hash-maps/{name}/items";

/** The part of the TTL after which a holder must assume that its lock is lost. The rest allows for clock drift. */
const SAFE_TTL_FRACTION = 0.9;
const RENEWALS_PER_TTL = 3;
/** The longest delay that setTimeout accepts. */
const MAX_TTL_MS = 2 ** 31 - 1;

export interface LockOptions extends CallOptions {
  /** The default is 30,000. Use 5,000 or more, so that the lock outlasts a failover. */
  ttlMs?: number;
  /** Tells other callers who holds the lock. */
  owner?: string;
}

function buildInput(transport: Transport, name: string, key: string) {
  return { path: { name }, query: { scope: transport.scope, id: key } };
}

/** A held lock, which renews itself until it is released or lost. */
export class Lock implements AsyncDisposable {
  /** The fencing token, which is above those of all earlier holders. */
  readonly token: bigint;
  /** Aborts when the lock is lost or released, or the client closes. */
  readonly signal: AbortSignal;
  readonly #transport: Transport;
  readonly #input: ReturnType<typeof buildInput>;
  readonly #ttlMs: number;
  readonly #ended = new AbortController();
  #safeUntil = 0;
  #expiryTimer: NodeJS.Timeout | undefined;
  #release: Promise<void> | undefined;

  /** `sentAt` is the performance.now() from before the request that acquired the lock. */
  constructor(transport: Transport, name: string, key: string, token: bigint, ttlMs: number, sentAt: number) {
    this.#transport = transport;
    this.#input = buildInput(transport, name, key);
    this.#ttlMs = ttlMs;
    this.token = token;
    this.signal = transport.combineSignal(this.#ended.signal);
    this.#setDeadline(sentAt);
    void this.#renewUntilEnded();
  }

  /** Throws the reason of `signal` unless the lock is still held. It reads the clock, so call it just before acting. */
  assertHeld(): void {
    if (performance.now() >= this.#safeUntil) {
      this.#markExpired();
    }
    this.signal.throwIfAborted();
  }

  /** Frees the lock, or throws a ConflictError if the cluster no longer has it. A second call has the same result. */
  release(): Promise<void> {
    clearTimeout(this.#expiryTimer);
    this.#ended.abort(new Error(`lock "${this.#input.query.id}" is released`));
    this.#release ??= this.#transport.sendWrite("post", `${HASH_MAP}:unlock`, { ...this.#input, body: { token: String(this.token) } });
    return this.#release;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  #markExpired(): void {
    this.#ended.abort(new ConflictError("ABORTED", `lock "${this.#input.query.id}" was not renewed within its TTL of ${this.#ttlMs} ms`, { cause: "LOCK_NOT_HELD" }));
  }

  #setDeadline(sentAt: number): void {
    this.#safeUntil = sentAt + SAFE_TTL_FRACTION * this.#ttlMs;
    clearTimeout(this.#expiryTimer);
    this.#expiryTimer = setTimeout(this.#markExpired.bind(this), Math.max(this.#safeUntil - performance.now(), 0)).unref();
  }

  async #renewUntilEnded(): Promise<void> {
    const { signal } = this;
    const body = { token: String(this.token), ttl: formatDuration("ttlMs", this.#ttlMs) };
    for (let failureCount = 0; !signal.aborted; ) {
      try {
        const renewAt = this.#safeUntil - (SAFE_TTL_FRACTION - 1 / RENEWALS_PER_TTL) * this.#ttlMs;
        await waitFor(failureCount > 0 ? computeBackoffMs(failureCount) : Math.max(renewAt - performance.now(), 0), signal);
        const sentAt = performance.now();
        await this.#transport.sendWrite("post", `${HASH_MAP}:renewLock`, { ...this.#input, body }, { signal });
        this.#setDeadline(sentAt);
        failureCount = 0;
      } catch (error) {
        failureCount++;
        if (error instanceof ConflictError) {
          this.#ended.abort(error);
        }
      }
    }
  }
}

/** The locks in one hash map. */
export class Locks {
  readonly name: string;
  readonly #transport: Transport;

  constructor(transport: Transport, name: string) {
    this.#transport = transport;
    this.name = name;
  }

  /** Takes the lock, or returns undefined if another caller holds it. */
  async tryAcquire(key: string, { ttlMs = 30_000, owner, signal }: LockOptions = {}): Promise<Lock | undefined> {
    const body = { owner, ttl: formatDuration("ttlMs", checkRange("ttlMs", ttlMs, 1, MAX_TTL_MS)) };
    const sentAt = performance.now();
    try {
      const { token } = await this.#transport.sendWrite("post", `${HASH_MAP}:lock`, { ...buildInput(this.#transport, this.name, key), body }, { signal });
      return new Lock(this.#transport, this.name, key, BigInt(token), ttlMs, sentAt);
    } catch (error) {
      if (error instanceof ConflictError) {
        return undefined;
      }
      throw error;
    }
  }

  /** Waits for the lock. It polls with reads, so that waiters do not use up the holder's writes to the key. */
  async acquire(key: string, options: LockOptions = {}): Promise<Lock> {
    const signal = this.#transport.combineSignal(options.signal);
    const input = { path: { name: this.name, id: key }, query: { scope: this.#transport.scope } };
    let lock = await this.tryAcquire(key, options);
    for (let attempt = 0; !lock; attempt++) {
      await waitFor(computeBackoffMs(attempt), signal);
      const holder = await this.#transport.sendRead("get", `${HASH_MAP}/{id}`, input, { signal }).catch(ignoreNotFound);
      lock = holder ? undefined : await this.tryAcquire(key, options);
    }
    return lock;
  }
}
