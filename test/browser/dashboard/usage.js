import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertNoMarkup,
  clickButton,
  controlCluster,
  failRoute,
  getFocusedText,
  HOT_KEY,
  HOT_MAP,
  HOT_PARTITION,
  openPage,
  page,
  readFirstRow,
  sendCall,
  waitForRowCount,
  waitForText,
} from "./page.js";

async function assertHotKeyIsTheCause() {
  await waitForText("#causes", `Writes to key “${HOT_KEY}” of hash map “${HOT_MAP}”`);
  await waitForText("#causes", "Peak 100, 100% of 100 a minute");
  await waitForText("#causes", "50 rejected");
  assert.deepEqual(await readFirstRow("#hot-keys"), [HOT_KEY, HOT_MAP, HOT_PARTITION, "0", "100", "50"]);
  assert.deepEqual(await page.locator(".heat .throttled").allTextContents(), [HOT_PARTITION]);
}

export function addUsageTests() {
  for (const range of ["live", "60"]) {
    test(`names the key that was throttled across a minute: range ${range}`, async () => {
      await openPage(`range=${range}`);
      await assertHotKeyIsTheCause();
      await waitForText(".charts", "PartitionRequestsOverLimit");
      assert.equal(await page.locator(".charts canvas").count(), 5);
      await assertNoMarkup();
    });
  }

  test("shows more keys, and keeps the focus through a poll", async () => {
    await clickButton("Live");
    await waitForText("#period", "The last 2 minutes");
    await clickButton("Show 2 more", "#hot-keys");
    for (let i = 0; i < 2; i++) await page.waitForResponse("**/api/usage?*");
    await waitForRowCount("#hot-keys", 7);
    assert.equal(await getFocusedText(), "Show fewer");
  });

  test("links a cause to its remedy, and a key to its data", async () => {
    await clickButton("Remedy");
    await waitForText("dialog", "Give each server or shard its own key");
    await clickButton("Close", "dialog");
    await clickButton(HOT_KEY, "#hot-keys");
    await waitForText("#item", "Version");
  });

  test("picks a moment with the pointer or the keyboard", async () => {
    await openPage("range=60");
    const plot = page.locator(".u-over").first();
    await plot.click({ position: { x: 20, y: 20 } });
    await waitForText("#hottest-partition", "No traffic in this period");
    assert.equal(await page.locator("#causes").count(), 0);
    await page.mouse.move(0, 0);
    for (const key of [...Array(7).fill("PageDown"), "ArrowLeft", "Enter"]) await page.locator(".canvas").first().press(key);
    await waitForText("#hot-keys", "onerror");
    assert.deepEqual((await readFirstRow("#hot-keys")).slice(-2), ["60", "0"]);
    await clickButton("Show the whole range");
    await assertHotKeyIsTheCause();
  });

  test("charts the data stores' budgets, storage and hot key", async () => {
    await openPage("");
    await clickButton("Show data stores");
    await waitForText(".budgets", "0% of 20,300");
    assert.equal(await page.locator(".budgets .tile", { hasText: "Standard write" }).locator("strong").textContent(), "5");
    await waitForText(".tiles", "of 500 MB");
    const [key, store, , ...counts] = await readFirstRow("#hot-keys");
    assert.deepEqual([key, store, ...counts], [`global/${HOT_KEY}`, HOT_MAP, "0 B", "4 KB", "2"]);
    await waitForText("#causes", "Peak 4 KB, 100% of 4 KB a minute");
    await waitForText("#alerts", "of data-store calls were throttled");
    await waitForText(".charts", "KeyThrottled");
    await page.getByLabel("Budget").selectOption("ORDERED_WRITE");
    await waitForText(".charts > :first-child .legend", "Used1");
  });

  test("links an alert to the hour that raised it", async () => {
    await page.locator("#alerts .banner", { hasText: "Data store throttling" }).getByRole("button", { name: "Details" }).click();
    await waitForText("#causes", "Last: ");
    assert.equal(await page.locator("main .segments [aria-current=true]").textContent(), "1 hour");
  });

  test("offers a new universe, and opens the page that has its traffic", async () => {
    await controlCluster("CreateUniverse", { universe: 2, users: 10, label: "load hot-store" });
    await clickButton("Watch it");
    await waitForText("#hottest-partition", "No traffic");
    await sendCall({ data: { set: { universe: 2, store: "saves", key: "k", value: "1" } } });
    await waitForText("#hot-structures", "saves");
    assert.equal(await page.locator("nav [aria-current=true]").textContent(), "Data store usage");
  });

  test("marks usage as stale while it cannot be loaded", async () => {
    await failRoute("store-usage", "no luck");
    await waitForText("#usage.stale", "No luck. The data below is stale");
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.locator("#usage:not(.stale)").waitFor();
  });

  test("shows messaging and costs", async () => {
    await controlCluster("UpdateUniverse", { universe: 2, budgets: [{ resource: "STANDARD_READS", cents: 500 }] });
    await controlCluster("Publish", { universe: 2, topic: HOT_KEY, message: "1" });
    await clickButton("Messaging");
    await page.locator(".tile", { hasText: "Calls" }).getByText("1", { exact: true }).waitFor();
    await waitForText(".tiles", "0% of 600");
    await clickButton("Costs");
    await page.locator("#costs tr", { hasText: "Standard reads" }).getByText("$5.00").waitFor();
  });

  test("names the cause in history that is older than an hour", async () => {
    await controlCluster("advance");
    await openPage("range=43200");
    await assertHotKeyIsTheCause();
  });
}
