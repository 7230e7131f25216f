import { randomUUID } from "node:crypto";
import http from "node:http";
import https from "node:https";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { AccessDeniedError, type ErrorBody, LimitError, PlayshardError, UnavailableError, createError } from "./errors.ts";
import { parseJSON, stringifyJSON } from "./json.ts";
import type { Method, Route, RouteInput, RouteOutput } from "./routes.ts";

export interface ClientOptions {
  /** The HTTP addresses of the nodes, such as "http://127.0.0.1:7401". */
  nodes: readonly string[];
  apiKey: string;
  universe: number | bigint;
  /** The scope of memory stores and topics. The default is "LIVE". */
  scope?: "LIVE" | "TEST";
  /** How long a call starts new attempts. The default is 30,000, and the maximum 60,000. */
  retryForMs?: number;
  /** How long a node may be silent before a call tries the next. The default is 12,000, and the maximum 30,000. */
  attemptTimeoutMs?: number;
  /** The certificates to trust in place of Node.js's, in PEM. */
  ca?: string | Buffer;
}

export interface CallOptions {
  /** Ends the call with the signal's reason. A write may still be applied. */
  signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  /** Replaces the random key, so that another process can retry the same write. */
  idempotencyKey?: string;
}

interface RequestOptions extends WriteOptions {
  /** How long the node may be silent on purpose. */
  waitMs?: number;
}

// A retry must arrive within the 2 minutes for which the cluster keeps an idempotency key.
const MAX_RETRY_FOR_MS = 60_000;
const MAX_ATTEMPT_TIMEOUT_MS = 30_000;

/** Returns a random delay whose bound doubles with each attempt, from 20 ms to 1 s. */
export function computeBackoffMs(attempt: number): number {
  return Math.min(20 * 2 ** attempt, 1000) * (0.5 + Math.random() / 2);
}

/** Waits for `ms`, or throws the reason of `signal`. */
export async function waitFor(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

export function checkRange(name: string, value: number, minimum: number, maximum: number): number {
  if (!(value >= minimum && value <= maximum)) {
    throw new RangeError(`${name} is ${value}, expected ${minimum} to ${maximum}`);
  }
  return value;
}

function parseNodeAddress(address: string): URL {
  const url = URL.parse(address);
  if (!url || !["http:", "https:"].includes(url.protocol) || url.href !== `${url.origin}/`) {
    throw new TypeError(`nodes contains ${JSON.stringify(address)}, expected an origin such as "http://127.0.0.1:7401"`);
  }
  return url;
}

async function readError(response: http.IncomingMessage): Promise<PlayshardError> {
  const [status, text] = [response.statusCode ?? 0, await readText(response)];
  if (status === 401) {
    return new AccessDeniedError("UNAUTHENTICATED", "the API key is missing, unknown, expired, revoked or used from a rejected address");
  }
  const body = response.headers["content-type"] === "application/json" ? (parseJSON(text) as Partial<ErrorBody>) : {};
  if (body.details) {
    const retryAfter = response.headers["retry-after"];
    return createError(body as ErrorBody, retryAfter === undefined ? undefined : 1000 * Number(retryAfter));
  }
  const message = `HTTP status ${status}: ${text.slice(0, 200)}`; // From a proxy, or for an unknown route.
  return status >= 500 ? new UnavailableError("UNAVAILABLE", message, { outcomeUnknown: true }) : new PlayshardError("INTERNAL", message);
}

/** Sends requests to one node until it fails, and then to the next. */
export class Transport {
  readonly scope: "LIVE" | "TEST";
  readonly retryForMs: number;
  readonly #options: ClientOptions;
  readonly #attemptTimeoutMs: number;
  readonly #nodes: { url: URL; agent: http.Agent }[];
  readonly #closed = new AbortController();
  #nodeIndex: number;

  constructor(options: ClientOptions) {
    checkRange("nodes.length", options.nodes.length, 1, Infinity);
    if (!options.apiKey) {
      throw new TypeError("apiKey is required");
    }
    http.validateHeaderValue("apiKey", options.apiKey);
    if (typeof options.universe !== "bigint") {
      checkRange("universe", options.universe, 1, Number.MAX_SAFE_INTEGER);
    }
    this.#options = options;
    this.scope = options.scope ?? "LIVE";
    this.retryForMs = checkRange("retryForMs", options.retryForMs ?? 30_000, 0, MAX_RETRY_FOR_MS);
    this.#attemptTimeoutMs = checkRange("attemptTimeoutMs", options.attemptTimeoutMs ?? 12_000, 1, MAX_ATTEMPT_TIMEOUT_MS);
    // An idle connection is closed after `timeout`, before the node would close it.
    const agentOptions = { keepAlive: true, timeout: 60_000, ca: options.ca };
    this.#nodes = options.nodes.map(parseNodeAddress).map((url) => ({
      url,
      agent: url.protocol === "https:" ? new https.Agent(agentOptions) : new http.Agent(agentOptions),
    }));
    this.#nodeIndex = Math.floor(Math.random() * this.#nodes.length);
  }

  /** Returns a signal that also aborts when the client closes. */
  combineSignal(...signals: (AbortSignal | undefined)[]): AbortSignal {
    return AbortSignal.any([this.#closed.signal, ...signals.filter((signal) => signal !== undefined)]);
  }

  close(): void {
    this.#closed.abort(new Error("the client is closed"));
    for (const { agent } of this.#nodes) {
      agent.destroy();
    }
  }

  /** Sends a request that changes nothing. */
  sendRead<R extends Route, M extends Method>(method: M, route: R, input: RouteInput<R, M>, { signal }: CallOptions = {}) {
    return this.sendRequest(method, route, input, { signal }, readJSON<RouteOutput<R, M>>);
  }

  /** Sends a write. Every attempt has the same idempotency key, so at most one is applied. */
  sendWrite<R extends Route, M extends Method>(method: M, route: R, input: RouteInput<R, M>, options: RequestOptions = {}) {
    const idempotencyKey = options.idempotencyKey ?? randomUUID();
    if (!/^[!-~]+$/.test(idempotencyKey)) {
      throw new TypeError(`idempotencyKey is ${JSON.stringify(idempotencyKey)}, expected 1 or more printable ASCII characters without spaces`);
    }
    return this.sendRequest(method, route, input, { ...options, idempotencyKey }, readJSON<RouteOutput<R, M>>);
  }

  /** Retries a request until `consume` has read a successful response. */
  async sendRequest<R extends Route, M extends Method, Result>(
    method: M,
    route: R,
    input: RouteInput<R, M>,
    options: RequestOptions,
    consume: (response: http.IncomingMessage) => Promise<Result>,
  ): Promise<Result> {
    // A combined signal is costly, so only a retry has one. Closing the client ends a request through its socket.
    const { idempotencyKey, waitMs = 0, signal } = options;
    const body = input.body === undefined ? undefined : stringifyJSON(input.body);
    const request = {
      method: method.toUpperCase(),
      path: this.#formatPath(route, input),
      headers: {
        "x-api-key": this.#options.apiKey,
        ...(body && { "content-type": "application/json" }),
        ...(idempotencyKey && { "idempotency-key": idempotencyKey }),
      },
      timeout: this.#attemptTimeoutMs + waitMs,
      signal,
    };
    const deadline = performance.now() + this.retryForMs + waitMs;
    let mayBeApplied = false;
    for (let attempt = 0; ; attempt++) {
      this.#throwIfAborted(signal);
      const nodeIndex = this.#nodeIndex;
      let error: PlayshardError;
      try {
        const response = await this.#sendAttempt(nodeIndex, request, body);
        if (response.statusCode === 200) {
          return await consume(response);
        }
        error = await readError(response);
      } catch (cause) {
        this.#throwIfAborted(signal);
        const { code, message } = cause as NodeJS.ErrnoException;
        error = new UnavailableError("UNAVAILABLE", `${this.#options.nodes[nodeIndex] ?? ""}: ${message}`, {}, { cause });
        error.outcomeUnknown = code !== "ECONNREFUSED" && code !== "ENOTFOUND";
      }
      mayBeApplied ||= error.outcomeUnknown && idempotencyKey !== undefined;
      const isUnavailable = error instanceof UnavailableError;
      // Any other error is the write's result, or would have rejected every attempt.
      const isOfAttemptOnly = isUnavailable || error instanceof AccessDeniedError || error instanceof LimitError;
      error.outcomeUnknown = mayBeApplied && (isOfAttemptOnly || error.outcomeUnknown);
      if (isUnavailable && this.#nodeIndex === nodeIndex) {
        this.#nodeIndex = (nodeIndex + 1) % this.#nodes.length;
      }
      const delayMs = error.retryAfterMs ?? computeBackoffMs(attempt);
      if (!(isUnavailable || (error instanceof LimitError && mayBeApplied)) || performance.now() + delayMs > deadline) {
        throw error;
      }
      await waitFor(delayMs, this.combineSignal(signal));
      if (performance.now() > deadline) {
        throw error; // The process was paused, so the cluster may have discarded the key.
      }
    }
  }

  #throwIfAborted(signal: AbortSignal | undefined): void {
    this.#closed.signal.throwIfAborted();
    signal?.throwIfAborted();
  }

  // node:http sends the path as it is. fetch would resolve the keys "." and "..".
  #sendAttempt(nodeIndex: number, options: http.RequestOptions, body: string | undefined): Promise<http.IncomingMessage> {
    const { url, agent } = this.#nodes[nodeIndex] as { url: URL; agent: http.Agent };
    return new Promise((resolve, reject) => {
      const request = http.request(url, { ...options, agent }, resolve);
      request.on("timeout", () => request.destroy(new Error(`no response within ${options.timeout ?? 0} ms`)));
      request.on("error", reject).end(body);
    });
  }

  // encodeURIComponent throws on half of a surrogate pair, where URLSearchParams would replace it.
  #formatPath(route: string, input: { path?: Record<string, string>; query?: unknown }): string {
    const path = route.replace(/\{(\w+)\}/g, (_match, name: string) => {
      const value = input.path?.[name];
      if (typeof value !== "string") {
        throw new TypeError(`${name} has the type ${typeof value}, expected a string`);
      }
      return encodeURIComponent(value);
    });
    const query = Object.entries((input.query ?? {}) as Record<string, string | number | boolean | undefined>)
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
      .join("&");
    return `/cloud/v2/universes/${this.#options.universe}${path}?${query}`;
  }
}

async function readJSON<Result>(response: http.IncomingMessage): Promise<Result> {
  const text = await readText(response);
  return (text === "" ? undefined : parseJSON(text)) as Result;
}
