import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertNoMarkup,
  clickButton,
  desktop,
  failRoute,
  fillField,
  getButton,
  getFocusedText,
  HOT_KEY,
  HOT_MAP,
  HOT_VALUE,
  openPage,
  page,
  readField,
  readFirstRow,
  sendCall,
  waitForPoll,
  waitForRowCount,
  waitForText,
  waitUntilLoaded,
} from "./page.js";

const setScore = (key, value, number = 1) => sendCall({ sortedMapSet: { universe: 1, name: "scores", key, value, sortKey: { number } } });

export function addDataTests() {
  test("shows HTML in keys and values as text, and keeps every digit", async () => {
    await openPage("page=data");
    await clickButton(HOT_MAP);
    await clickButton(HOT_KEY);
    assert.deepEqual((await readFirstRow("#items")).slice(0, 2), [HOT_KEY, HOT_VALUE]);
    assert.equal((await readField("#item", "Value")).replace(/\s/g, ""), HOT_VALUE);
    await assertNoMarkup();
  });

  test("pages through a queue without hiding anything, and deletes an item", async () => {
    await clickButton("lobby");
    await clickButton("Next", "#items");
    await waitForRowCount("#items", 10);
    await clickButton("55", "#items");
    await page.keyboard.press("Control+Enter");
    assert.equal(await page.locator("dialog form:not([aria-busy])").count(), 1, "the shortcut for saving deletes nothing");
    await clickButton("Delete", "dialog");
    await waitForText("#toasts", "Deleted the item");
    await waitForRowCount("#items", 9);
    await clickButton("Previous", "#items");
    await waitForText("#items", "Page 1");
    assert.equal(await page.locator("#items").getByText("visible").count(), 50);
  });

  test("creates a structure, and rejects bad JSON and a key in use", async () => {
    await clickButton("New structure…");
    await page.getByLabel("Kind").selectOption("SORTED_MAP");
    for (const [label, text] of Object.entries({ Name: "scores", Key: "ana", Value: "{wins: 1}", "Sort key": '"10"', "Expires in": "5" }))
      await fillField("dialog", label, text);
    await clickButton("Create");
    await waitForText("dialog", "not valid JSON");
    await fillField("dialog", "Value", '{"2": 1, "1": 12345678901234567890}');
    await clickButton("Create");
    await waitForText("#item", "Expires in 5 hours");
    await waitUntilLoaded();
    assert.deepEqual((await readFirstRow("#items")).slice(0, 3), ["ana", '"10"', '{"2":1,"1":12345678901234567890}']);

    await clickButton("New item…");
    await fillField("dialog", "Key", "ana");
    await fillField("dialog", "Value", "1");
    await clickButton("Create");
    await waitForText("dialog", "already exists");
    await clickButton("Cancel");
  });

  test("saves an edit, and keeps the expiration", async () => {
    await fillField("#item", "Value", '"edited"');
    await fillField("#item", "Sort key", "2.5");
    await page.keyboard.press("Control+Enter");
    await waitForText("#items", '"edited"');
    await waitUntilLoaded();
    assert.equal((await readFirstRow("#items"))[1], "2.5");
    await waitForText("#item", "Expires in 5 hours");
    assert.equal(await page.evaluate(() => document.activeElement.name), "sortKey");
  });

  test("neither saves nor deletes over another user's change", async () => {
    await setScore("ana", '"theirs"');
    await clickButton("Delete…");
    await clickButton("Delete", "dialog");
    await waitForText("dialog", "Not deleted");
    await clickButton("Cancel");
    await fillField("#item", "Value", '"mine"');
    await clickButton("Save");
    await waitForText("#item del", '"theirs"');
    await clickButton("Save over it");
    await waitForText("#items", '"mine"');
    await waitUntilLoaded();
  });

  test("asks before it discards an edit", async () => {
    await fillField("#item", "Value", '"draft"');
    page.once("dialog", (dialog) => dialog.dismiss());
    await clickButton("lobby");
    assert.equal(await readField("#item", "Value"), '"draft"');
    const address = page.url();
    const question = page.waitForEvent("dialog");
    await page.evaluate(() => history.back());
    await (await question).dismiss();
    await page.waitForFunction((expected) => location.href === expected, address);
    assert.equal(await readField("#item", "Value"), '"draft"');
    page.once("dialog", (dialog) => dialog.accept());
    await clickButton("Reload");
    await waitUntilLoaded();
    assert.equal(await readField("#item", "Value"), '"mine"');
  });

  test("locks the fields during a save, and asks for the expiration of an item that is gone", async () => {
    await sendCall({ sortedMapRemove: { universe: 1, name: "scores", key: "ana" } });
    await fillField("#item", "Value", '"again"');
    const { promise: released, resolve: release } = Promise.withResolvers();
    await page.route("**/api/call*", (route) => released.then(() => route.continue()), { times: 1 });
    await clickButton("Save");
    assert.equal(await page.locator("#item").getByLabel("Value", { exact: true }).isEditable(), false);
    release();
    await clickButton("Create it again");
    await waitForText("#item", "Enter a new one");
    await fillField("#item", "Expires in", "7");
    await clickButton("Save");
    await waitForText("#item", "Expires in 7 hours");
    await waitUntilLoaded();
  });

  test("keeps the page and the focus when a row is chosen", async () => {
    await Promise.all(Array.from({ length: 55 }, (_, i) => setScore(`player${i}`, String(i), 10 + i)));
    await clickButton("Refresh", "#items");
    await clickButton("Next", "#items");
    await getButton("player50").press("ArrowDown");
    await page.keyboard.press("Enter");
    assert.equal(await readField("#item", "Value"), "51");
    assert.equal(await getFocusedText(), "player51");
    await waitForText("#items", "Page 2");
    await page.keyboard.press("ArrowRight");
    assert.equal(await getFocusedText(), "Value");
    await page.keyboard.press("Escape");
    assert.equal(await getFocusedText(), "player51");
  });

  test("finds a structure and a key, and deletes the item", async () => {
    await page.getByLabel("Find a structure").fill("SCO");
    await waitForRowCount("#structures", 1);
    await page.getByLabel("Find a key").fill("er54");
    await waitForRowCount("#items", 1);
    await clickButton("player54");
    await clickButton("Delete…");
    await clickButton("Delete", "dialog");
    await waitForText("#items", "Nothing matches “er54”");
  });

  test("shows one pane at a time on a phone", async () => {
    await page.setViewportSize({ width: 375, height: 700 });
    await openPage("page=data");
    await clickButton("scores");
    await clickButton("ana");
    await waitForText("#item", "Version");
    assert.equal(await page.locator(".pane:visible").count(), 1);
    await page.keyboard.press("Escape");
    assert.equal(await getFocusedText(), "ana");
    for (const name of await page.locator("nav button").allTextContents()) {
      await clickButton(name, "nav");
      await waitUntilLoaded();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, `${name} is wider than the screen`);
    }
    await page.setViewportSize(desktop);
  });

  test("retries a card that failed", async () => {
    await failRoute("structures", "no leader");
    await openPage("page=data");
    await waitForText("#structures", "No leader");
    await page.unrouteAll();
    await clickButton("Retry");
    await waitForText("#structures", "lobby");
  });

  test("shows a failed flush, and disarms the dialog when it reopens", async () => {
    await failRoute("flush", "no coordinator");
    await clickButton("Flush…");
    await page.getByLabel("Type LIVE to confirm").fill("LIVE");
    await clickButton("Erase everything");
    await waitForText("dialog", "No coordinator");
    await waitForPoll();
    assert.ok(await page.locator("dialog").getByText("No coordinator").isVisible());
    await clickButton("Cancel");
    await clickButton("Flush…");
    assert.ok(await getButton("Erase everything").isDisabled());
  });

  test("confirms a flush", async () => {
    await page.getByLabel("Type LIVE to confirm").fill("LIVE");
    await clickButton("Erase everything");
    await waitForText("#toasts", "Flushed the LIVE scope");
    await waitForText("#structures", "Nothing is stored here");
  });
}
