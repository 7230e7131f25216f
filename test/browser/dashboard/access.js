import assert from "node:assert/strict";
import { test } from "node:test";
import {
  clickButton,
  controlCluster,
  getButton,
  HOT_KEY,
  HOT_MAP,
  openPage,
  PLAYSHARD_API_KEY,
  page,
  site,
  waitForPoll,
  waitForText,
} from "./page.js";

const createKey = async (...permissions) =>
  (await controlCluster("CreateKey", { key: { name: "test", universes: [1], permissions } })).secret;

async function signIn(key) {
  await page.getByLabel("API key").fill(key);
  await clickButton("Sign in");
}

export function addAccessTests() {
  test("rejects a wrong or malformed key, and takes one pasted in curly quotes", async () => {
    await page.goto(site);
    await signIn("wrong");
    await waitForText("#sign-in", "unknown or revoked");
    await signIn("clé");
    await waitForText("#sign-in", "only printable ASCII");
    await signIn(` “${PLAYSHARD_API_KEY}” `);
    await waitForText("main", "1,000 concurrent users");
    await clickButton("Sign out");
  });

  test("signs in by a link, and takes the key out of the address", async () => {
    await openPage("");
    await waitForText("main", "Universe 1");
    assert.ok(!page.url().includes(PLAYSHARD_API_KEY));
  });

  test("says what is wrong with a link", async () => {
    for (const [fragment, expected] of Object.entries({
      "universe=999": "Universe 999 does not exist",
      "page=nowhere": "There is no page “nowhere”",
      "scope=test": "must be LIVE or TEST",
      "range=5": "There is no range “5”",
      "page=data&kind=TREE&name=t": "Kind must be HASH_MAP",
    })) {
      await openPage(fragment);
      await waitForText("main", expected);
    }
  });

  test("hides the pages and actions that a key may not use", async () => {
    await openPage("page=data", await createKey("universe:read"));
    await waitForText("main", "lacks the permission memory-store:browse");
    assert.deepEqual(await page.locator("nav button").allTextContents(), ["Usage", "Data store usage", "Messaging", "Costs"]);

    await openPage(new URLSearchParams({ kind: "HASH_MAP", name: HOT_MAP, item: HOT_KEY }), await createKey("memory-store:browse"));
    assert.ok(!(await page.getByLabel("Value").isEditable()));
    assert.equal(await getButton(/Flush|New|Save|Delete/).count(), 0);
  });

  test("keeps a denial in its card, and shows no empty store", async () => {
    await clickButton("Data stores");
    await waitForText("#stores", "lacks the permission universe-datastores.control:list");
    await waitForPoll();
    assert.match(await page.locator("#stores").textContent(), /^The API key lacks [^ ]+ permission [^ ]+Retry$/);
  });
}
