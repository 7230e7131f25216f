// Two players, each on a game server of their own. The steps run in order; arena_test.go has started the demo.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const { CHROMIUM, AMBER, AMBER_PID, BIRCH } = process.env;
const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--no-proxy-server"] });
after(() => browser.close());

const markup = "<img src=x onerror=alert(1)>";
const pageErrors = [];
const findButton = (parent, name) => parent.getByRole("button", { name, exact: true });
const clickButton = (parent, name) => findButton(parent, name).click();
const waitForText = (parent, selector, text) => parent.locator(selector).getByText(text).first().waitFor();
const findItemRow = (page, name) => page.locator("#items tr", { hasText: name });

async function joinGame(server, name) {
  const page = await browser.newPage();
  page.on("pageerror", (error) => pageErrors.push(error.message));
  await page.goto(`http://${server}/`);
  await page.getByLabel("Your name").fill(name);
  await clickButton(page, "Join");
  return page;
}

// recordActions returns a list that gains the body of each action that page sends, apart from its polls.
function recordActions(page) {
  const actions = [];
  page.on("request", (request) => {
    if (request.url().endsWith("/api/act") && request.postDataJSON().do !== "lobby") actions.push(request.postDataJSON().do);
  });
  return actions;
}

// clickAgain makes the second click of a double click, at the pointer's position.
async function clickAgain(page) {
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

const ana = await joinGame(AMBER, "ana");
const rival = await joinGame(BIRCH, markup);

test("a double click starts a search once, and a reload keeps it", async () => {
  await waitForText(ana, "#who", "ana on amber");
  const actions = recordActions(ana);
  await clickButton(ana, "Find a match");
  await findButton(ana, "Cancel").waitFor();
  await clickAgain(ana);
  await ana.reload();
  await waitForText(ana, "#headline", "Looking for an opponent");
  await clickButton(ana, "Cancel");
  await waitForText(ana, "#headline", "Ready?");
  assert.deepEqual(actions, ["queue", "queue", "cancel"]);
});

test("a match with a player on another server survives a reload", async () => {
  await clickButton(ana, "Find a match");
  await clickButton(rival, "Find a match");
  await waitForText(ana, "#detail", "on birch");
  await waitForText(rival, "#detail", "on amber");
  await ana.reload();
  await clickButton(ana, "Rock");
  await clickButton(rival, "Scissors");
  await waitForText(ana, "#headline", `You beat ${markup}: rock against scissors.`);
  await waitForText(rival, "#headline", "You lost to ana");
  await waitForText(ana, "#purse", "205 coins");
  await waitForText(rival, "#purse", "195 coins");
  await waitForText(ana, "#rank", "#1 of 2");
  await waitForText(rival, "#rank", "#2 of 2");
});

test("shares a chest across servers", async () => {
  await clickButton(findItemRow(ana, "potion"), "Give");
  await clickButton(findItemRow(rival, "potion"), "Take");
  await waitForText(findItemRow(rival, "potion"), "td", /^3$/);
});

test("a name in use leaves the form, and is not tried again", async () => {
  const page = await browser.newPage();
  await page.clock.install();
  const names = [];
  page.on("request", (request) => request.url().endsWith("/api/join") && names.push(request.postDataJSON().name));
  await page.goto(`http://${BIRCH}/`);
  await page.getByLabel("Your name").fill("ana");
  await clickButton(page, "Join");
  await waitForText(page, "#status", "is in the game");
  await page.clock.runFor(5000);
  await page.getByLabel("Your name").fill("bo");
  await clickButton(page, "Join");
  await waitForText(page, "#who", "bo on birch");
  await clickButton(page, "Leave");
  await page.reload();
  assert.equal(await page.getByLabel("Your name").inputValue(), "");
  assert.deepEqual(names, ["ana", "bo"]);
  await page.close();
});

test("a double click sells one item, and a player who is outbid is told and pays only the difference", async () => {
  const cy = await joinGame(BIRCH, "cy");
  const actions = recordActions(rival);
  await clickButton(findItemRow(rival, "sword"), "Sell");
  await findButton(rival, "Yours").waitFor();
  await clickAgain(rival);
  await clickButton(ana, "Bid 5");
  await clickButton(cy, "Bid 10");
  await waitForText(ana, "#notice", "cy has outbid you");
  await waitForText(ana, "#auctions", "Outbid: 10 by cy");
  await clickButton(ana, "Bid 15");
  await waitForText(rival, "#auctions", "15 by ana");
  await waitForText(ana, "#purse", "190 coins, and 15 at stake");
  assert.deepEqual(actions, ["sell"]);
  await cy.close();
});

test("no row moves under the pointer", async () => {
  const page = await browser.newPage();
  // The page's own timer would hide the game. pauseAt fails for a time that has passed.
  await page.clock.pauseAt(Date.now() + 3_600_000);
  await page.goto(`http://${BIRCH}/`);
  const showRows = (keys) =>
    page.evaluate(async (keys) => {
      const { updateRows } = await import(new URL("dom.js", location.href));
      const body = document.getElementById("auctions");
      document.getElementById("game").hidden = false;
      updateRows(
        body,
        keys.map((key) => ({ key, cells: [[{ label: key }]] })),
      );
      return [...body.querySelectorAll("button")].map((button) => (button.disabled ? "-" : button.textContent)).join("");
    }, keys);
  assert.equal(await showRows(["a", "b", "c"]), "abc");
  await findButton(page, "b").hover();
  assert.equal(await showRows(["d", "c", "b"]), "-bcd");
  await page.mouse.move(0, 0);
  assert.equal(await showRows(["d", "c", "b"]), "dcb");
  await page.close();
});

test("a rejection appears inside the window, and clears", async () => {
  await rival.setViewportSize({ width: 375, height: 400 });
  await rival.route("**/api/act", (route) => route.fulfill({ status: 409, body: "Too late: that is over." }));
  await clickButton(findItemRow(rival, "shield"), "Sell");
  await waitForText(rival, "#notice", "Too late");
  const { y, height } = await rival.locator("#notice").boundingBox();
  assert.ok((await rival.evaluate(() => scrollY)) > 0 && y > 0 && y + height <= 400);
  assert.ok(await rival.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page fits a phone");
  await rival.unrouteAll({ behavior: "ignoreErrors" });
  await rival.locator("#notice").waitFor({ state: "hidden" });
});

test("shows names as text", async () => {
  await clickButton(rival, markup);
  await waitForText(rival, "#card", `${markup} has won 0 of 1`);
  assert.equal(await rival.locator("img").count(), 0);
});

test("a dead server's page links to the others, where the player continues", async () => {
  await ana.waitForResponse(async (response) => response.url().endsWith("/api/servers") && (await response.text()).includes("birch"));
  process.kill(Number(AMBER_PID), "SIGKILL");
  await ana.getByRole("link", { name: "Continue on birch" }).click();
  await waitForText(ana, "#who", "ana on birch");
  await waitForText(ana, "#purse", "190 coins");
  assert.deepEqual(pageErrors, []);
});
