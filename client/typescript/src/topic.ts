import { type EventStream, type ServerEvent, openEventStream } from "./events.ts";
import { parseJSON, requireValue } from "./json.ts";
import type { CallOptions, Transport, WriteOptions } from "./transport.ts";

/** "missed" means that messages may have been lost, as after a failover. `sentAt` is truncated to seconds. */
export type TopicEvent<T> = { type: "message"; data: T; sentAt: Date } | { type: "missed" };

function convertEvent<T>({ event, data = "" }: ServerEvent): TopicEvent<T> | undefined {
  if (event !== "message") {
    return event === "missed" ? { type: "missed" } : undefined;
  }
  const message = parseJSON(data) as { data: T; sent: number };
  return { type: "message", data: message.data, sentAt: new Date(1000 * message.sent) };
}

export class Topic<T> {
  readonly name: string;
  readonly #transport: Transport;

  constructor(transport: Transport, name: string) {
    this.#transport = transport;
    this.name = name;
  }

  /** Sends `data` to the current subscribers, at most once. */
  async publish(data: T, options?: WriteOptions): Promise<void> {
    const input = { query: { scope: this.#transport.scope }, body: { topic: this.name, data: requireValue(data) } };
    await this.#transport.sendWrite("post", ":publishMessage", input, options);
  }

  /** Returns once the subscription is registered. */
  subscribe({ signal }: CallOptions = {}): Promise<EventStream<TopicEvent<T>>> {
    const input = { path: { name: this.name }, query: { scope: this.#transport.scope } };
    return openEventStream(this.#transport, "/topics/{name}:subscribe", () => input, convertEvent<T>, { signal, gapEvent: { type: "missed" } });
  }
}
