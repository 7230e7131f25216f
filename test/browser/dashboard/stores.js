import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertNoMarkup,
  clickButton,
  controlCluster,
  fillField,
  getButton,
  HOT_KEY,
  HOT_MAP,
  HOT_VALUE,
  openPage,
  page,
  readField,
  readFirstRow,
  sendCall,
  waitForRowCount,
  waitForText,
  waitUntilLoaded,
} from "./page.js";

const setEntry = (key, value) => sendCall({ data: { set: { universe: 1, store: "players", key, value } } });

async function openEntry(key) {
  await openPage(`page=stores&store=players&entry=global/${key}`);
}

export function addStoreTests() {
  test("compares two versions as text, and restores one", async () => {
    await controlCluster("UpdateUniverse", { universe: 1, resetLimits: ["data_key_write_bytes"] });
    await openPage("page=stores");
    await clickButton(HOT_MAP);
    await clickButton(HOT_KEY);
    assert.equal(await readField("#entry", "Metadata"), HOT_VALUE);
    await clickButton("Compare");
    await waitForText("dialog ins", "12345678901234567890");
    assert.deepEqual(await page.locator("dialog del").allTextContents(), ['"first"']);
    await assertNoMarkup();
    await page.locator("dialog select").first().selectOption({ index: 0 });
    await waitForText("dialog", "They are the same");
    await clickButton("Close", "dialog");

    await clickButton("Restore…");
    await clickButton("Restore", "dialog");
    await waitForRowCount("#versions", 3);
    await waitUntilLoaded();
    assert.deepEqual([await readField("#entry", "Value"), await readField("#entry", "User ids")], ['"first"', "7"]);
  });

  test("creates a store, and finds an entry by the key as it is shown", async () => {
    await clickButton("New store…");
    for (const [label, text] of Object.entries({ Store: "players", Key: "ana", Value: '{"coins": 5}', "User ids": "1, x" }))
      await fillField("dialog", label, text);
    await clickButton("Create");
    await waitForText("dialog", "A user id must be a 64-bit integer");
    await fillField("dialog", "User ids", "1, 2");
    await setEntry("bo", "1");
    await clickButton("Create");
    await waitForText("#entries", "bo");
    await page.getByLabel("Find a key").fill("ana");
    await waitForRowCount("#entries", 1);
    assert.deepEqual((await readFirstRow("#entries")).slice(0, 2), ["ana", "global"]);
  });

  test("does not save or restore over another user's change", async () => {
    await waitUntilLoaded();
    await setEntry("ana", '"theirs"');
    await fillField("#entry", "Value", '"mine"');
    await clickButton("Save");
    await waitForText("#entry", "Not saved");
    await clickButton("Discard my changes");
    await waitUntilLoaded();
    assert.equal(await readField("#entry", "Value"), '"theirs"');

    await clickButton("Delete…");
    await clickButton("Delete", "dialog");
    await waitForText("#entry", "This key has been removed");
    await clickButton("Restore…");
    await setEntry("ana", '"newer"');
    await clickButton("Restore", "dialog");
    await waitForText("dialog", "Not restored");
    await clickButton("Cancel");
  });

  test("restores a removed entry", async () => {
    await openEntry("bo");
    await clickButton("Delete…");
    await clickButton("Delete", "dialog");
    await clickButton("Restore…");
    await clickButton("Restore", "dialog");
    assert.equal(await readField("#entry", "Value"), "1");
  });

  test("saves the whole of a value that it shows in part", async () => {
    const value = JSON.stringify("x".repeat(300_000));
    await setEntry("large", value);
    await openEntry("large");
    await waitForText("#entry", "The first 100,000 characters");
    await fillField("#entry", "User ids", "9");
    const [request] = await Promise.all([page.waitForRequest("**/api/call?*"), clickButton("Save")]);
    assert.ok(request.postDataJSON().data.set.value === value);
    await waitForText("#toasts", "Saved “large”");
  });

  test("deletes and undeletes a store", async () => {
    await clickButton("Delete store…");
    assert.ok(await getButton("Delete store").isDisabled());
    await page.getByLabel("Type players to confirm").fill("players");
    await clickButton("Delete store");
    const row = page.locator("#stores tr", { hasText: "players" });
    await row.getByText("deleted, purged in 30 days").waitFor();
    await getButton("Undelete…", row).click();
    await clickButton("Undelete", "dialog");
    await getButton("players").waitFor();
  });

  test("lists an ordered store's scopes, and edits an entry with a version check", async () => {
    const setWins = (value) => sendCall({ data: { orderedSet: { universe: 1, store: "wins", scope: "us", key: "ana", value } } });
    await setWins(1);
    await clickButton("Ordered");
    await clickButton("wins");
    await waitForText("#entries", "9223372036854775807");
    await clickButton("us", "#scopes");
    await clickButton("ana");
    await fillField("#entry", "Value", "9223372036854775806");
    await clickButton("Save");
    await waitForText("#entries", "9223372036854775806");
    await waitUntilLoaded();
    await setWins(2);
    await clickButton("Delete…");
    await clickButton("Delete", "dialog");
    await waitForText("dialog", "Not deleted");
    await clickButton("Cancel");
  });
}
