// The steps share one page, and run in order. browser_test.go has made the traffic that they look for.
import assert from "node:assert/strict";
import { after, afterEach, describe, test } from "node:test";
import { addAccessTests } from "./dashboard/access.js";
import { addClusterTests } from "./dashboard/cluster.js";
import { addDataTests } from "./dashboard/data.js";
import { browser, page, pageFaults } from "./dashboard/page.js";
import { addStoreTests } from "./dashboard/stores.js";
import { addUsageTests } from "./dashboard/usage.js";

after(() => browser.close());
afterEach(() => page.unrouteAll({ behavior: "ignoreErrors" }));

describe("signing in and permissions", addAccessTests);
describe("usage", addUsageTests);
describe("memory stores", addDataTests);
describe("data stores", addStoreTests);
describe("cluster", addClusterTests);

test("raised no error, and sent no request to another site", () => assert.deepEqual(pageFaults, []));
