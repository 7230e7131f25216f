import assert from "node:assert/strict";
import { test } from "node:test";
import { controlCluster, openPage, page, readFirstRow, secondSite, waitForText } from "./page.js";

export function addClusterTests() {
  test("shows nodes, groups and leaders", async () => {
    await openPage("page=cluster");
    await waitForText("#health", "Healthy and balanced");
    assert.equal(await page.locator(".pill.leader").count(), await page.locator("tbody tr").count());
  });

  // A real move of a small partition ends between two polls.
  test("shows a partition's move", async () => {
    const move = {
      partition: 7,
      source: "memory-0",
      target: "memory-1",
      step: "copying",
      startedAtMs: "0",
      bytes: "4096",
      copiedBytes: "1024",
      manual: true,
    };
    await page.route("**/api/cluster?*", async (route) =>
      route.fulfill({ json: { ...(await (await route.fetch()).json()), moves: [move] } }),
    );
    await waitForText("#moves", "1 KB of 4 KB");
    assert.deepEqual((await readFirstRow("#moves")).slice(0, 4), ["7", "memory-0 → memory-1", "copying", "operator"]);
  });

  test("times out on a node that hangs, and stops claiming health", async () => {
    await page.route("**/api/cluster?*", () => {});
    await waitForText("#cluster.stale", "did not respond within 6 seconds");
    assert.equal(await page.locator("#health").textContent(), "Its state is unknown.");
  });

  test("does not call a dead node a follower", async () => {
    await controlCluster("crash-third-node");
    await waitForText("#health", "n3 is down");
    const roles = await page.locator("#cluster table").first().locator("td:last-child").allTextContents();
    assert.deepEqual(new Set(roles), new Set(["down"]));
  });

  test("links to the other nodes when its own is dead", async () => {
    await controlCluster("crash-first-node");
    await page.locator("#connection").getByRole("link", { name: "n2" }).click();
    await page.waitForURL(`${secondSite}**`);
    await page.locator("nav [aria-current=true]", { hasText: "Cluster" }).waitFor();
  });
}
