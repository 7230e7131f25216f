import type { IncomingMessage } from "node:http";

import { type ErrorBody, UnavailableError, createError } from "./errors.ts";
import { parseJSON } from "./json.ts";
import type { Route, RouteInput } from "./routes.ts";
import { type CallOptions, type Transport, computeBackoffMs, waitFor } from "./transport.ts";

/** A watch or a subscription. It can be iterated once, and leaving the loop closes it. */
export interface EventStream<Event> extends AsyncIterable<Event>, Disposable {
  /** Ends the iteration without an error. */
  close(): void;
}

export interface WatchOptions extends CallOptions {
  /** Resumes after the change that had this cursor. */
  cursor?: string;
}

/** After "flushed" or "missed", reload any data that you cache. */
export type Change<Item> =
  | { type: "set" | "removed" | "expired"; item: Item; cursor: string }
  | { type: "flushed" | "missed"; cursor: string };

/** A server-sent event. A keep-alive comment has no fields. */
export type ServerEvent = Partial<Record<"id" | "event" | "data", string>>;

/** Twice the interval of a node's keep-alive comments. */
const IDLE_TIMEOUT_MS = 30_000;

async function* readEvents(response: IncomingMessage): AsyncGenerator<ServerEvent, undefined> {
  let pending = "";
  for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
    const blocks = (pending + chunk).split("\n\n");
    pending = blocks.pop() ?? "";
    for (const block of blocks) {
      const fields = block.split("\n").map((line) => /^(\w+): (.*)$/s.exec(line)?.slice(1) ?? []);
      yield Object.fromEntries(fields.filter((field) => field.length > 0)) as ServerEvent;
    }
  }
}

/**
 * Returns once the stream is active, and reconnects it when its node fails. `buildInput` gets the id of the last
 * event, `convertEvent` returns undefined for an event to skip, and `gapEvent` is yielded after each reconnection.
 */
export async function openEventStream<R extends Route, Event>(
  transport: Transport,
  route: R,
  buildInput: (lastEventId: string | undefined) => RouteInput<R, "get">,
  convertEvent: (event: ServerEvent) => Event | undefined,
  options: CallOptions & { gapEvent?: Event },
): Promise<EventStream<Event>> {
  const closed = new AbortController();
  const signal = transport.combineSignal(closed.signal, options.signal);
  let lastEventId: string | undefined;

  // The first event confirms the stream, and gives a watch its first cursor.
  const connect = () =>
    transport.sendRequest("get", route, buildInput(lastEventId), { signal }, async (response) => {
      const events = readEvents(response.setTimeout(IDLE_TIMEOUT_MS, () => response.destroy()));
      const first = await events.next();
      if (first.done) {
        throw new Error("the stream ended before its first event");
      }
      return { first: first.value, events };
    });

  async function* iterateEvents(connection: Awaited<ReturnType<typeof connect>>): AsyncGenerator<Event> {
    try {
      for (;;) {
        // An error of the connection ends the inner loop as its end does.
        const readNext = () => connection.events.next().then(({ value }) => value, () => undefined);
        for (let event: ServerEvent | undefined = connection.first; event; event = await readNext()) {
          signal.throwIfAborted();
          lastEventId = event.id ?? lastEventId;
          if (event.event === "failure") {
            const error = createError(parseJSON(event.data ?? "") as ErrorBody);
            if (!(error instanceof UnavailableError)) {
              throw error;
            }
          } else {
            const converted = convertEvent(event);
            if (converted !== undefined) {
              yield converted;
            }
          }
        }
        await waitFor(computeBackoffMs(2), signal);
        connection = await connect();
        if (options.gapEvent) {
          yield options.gapEvent;
        }
      }
    } catch (error) {
      if (!closed.signal.aborted) {
        throw error;
      }
    } finally {
      close();
    }
  }

  const close = () => {
    closed.abort();
  };
  const iterator = iterateEvents(await connect());
  return { close, [Symbol.dispose]: close, [Symbol.asyncIterator]: () => iterator };
}

type WatchRoute = Extract<Route, `${string}:watch`>;

/** Opens a watch. `convertItem` gets an item as the structure's other routes return it. */
export function openWatch<Item>(
  transport: Transport,
  route: WatchRoute,
  name: string,
  convertItem: (body: never) => Item,
  { key, cursor, signal }: WatchOptions & { key?: string },
): Promise<EventStream<Change<Item>>> {
  const convertEvent = ({ event: type, id = "", data = "" }: ServerEvent): Change<Item> | undefined => {
    switch (type) {
      case "set":
      case "removed":
      case "expired":
        return { type, item: convertItem(parseJSON(data) as never), cursor: id };
      case "flushed":
      case "missed":
        return { type, cursor: id };
      default:
        return undefined;
    }
  };
  const buildInput = (lastEventId = cursor) => ({ path: { name }, query: { scope: transport.scope, id: key, cursor: lastEventId } });
  return openEventStream(transport, route, buildInput, convertEvent, { signal });
}
