"use strict";

// openblox falls back on the global fetch, which would reach Roblox. Only the adapter gets the real one.
const realFetch = globalThis.fetch;
globalThis.fetch = (url) => {
  throw new Error(`a request went round the adapter: ${url}`);
};

const assert = require("node:assert/strict");
const { setDefaultOpenbloxConfig } = require("openblox/config");
const { loopbackAdapter } = require("./adapter");

const { PLAYSHARD_HTTP: address, PLAYSHARD_API_KEY: cloudKey } = process.env;
const adapter = loopbackAdapter(address, realFetch);
setDefaultOpenbloxConfig({ cloudKey, http: { adapter } });

// bind returns the calls of one of the package's modules, bound to universe 1 and to any other
// arguments given. It notes those that have succeeded.
function bind(module, bound = {}) {
  const published = require(`openblox/cloud/${module}`);
  const succeeded = new Set();
  const api = Object.fromEntries(
    Object.entries(published).map(([name, call]) => [
      name,
      async (args) => {
        const result = await call({ universeId: 1, ...bound, ...args });
        succeeded.add(name);
        return result;
      },
    ]),
  );
  const assertAllSucceeded = (count) => {
    assert.equal(succeeded.size, count);
    assert.deepEqual([...succeeded].sort(), Object.keys(published).sort());
  };
  return { api, assertAllSucceeded };
}

const refusedWith = (status, code) => (error) => {
  assert.deepEqual([error.response?.statusCode, error.response?.body.code], [status, code]);
  return true;
};

module.exports = { address, adapter, bind, cloudKey, refusedWith };
