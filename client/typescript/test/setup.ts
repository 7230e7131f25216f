import { Client, type ClientOptions } from "playshard";

export const nodes = (process.env.PLAYSHARD_NODES ?? "").split(",");

/** Returns a client of universe 1 in the cluster that typescript_test.go started. */
export function createClient(overrides: Partial<ClientOptions> = {}): Client {
  return new Client({ nodes, apiKey: process.env.PLAYSHARD_API_KEY ?? "", universe: 1, ...overrides });
}
