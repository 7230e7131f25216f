// The page that the dashboard's tests share, and their helpers.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

export const { PLAYSHARD_API_KEY, HOT_MAP, HOT_KEY, HOT_VALUE, HOT_PARTITION } = process.env;
export const [site, secondSite] = [process.env.PLAYSHARD_HTTP, process.env.SECOND_HTTP].map((address) => `http://${address}/`);
export const desktop = { width: 1360, height: 860 };

export const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--no-proxy-server"] });
export const page = await browser.newPage({ viewport: desktop });
page.setDefaultTimeout(60_000);

export const pageFaults = [];
page.on("pageerror", (error) => pageFaults.push(error.stack));
page.on("console", (message) => /Content Security Policy/i.test(message.text()) && pageFaults.push(message.text()));
page.on("request", (request) => [site, secondSite].some((url) => request.url().startsWith(url)) || pageFaults.push(request.url()));

export const getButton = (name, parent = page) => parent.getByRole("button", { name, exact: true });
export const clickButton = (name, selector = "body") => getButton(name, page.locator(selector)).click();
export const waitForText = (selector, text) => page.locator(selector).getByText(text).first().waitFor();
export const fillField = (selector, label, text) => page.locator(selector).getByLabel(label, { exact: true }).fill(text);
export const readField = (selector, label) => page.locator(selector).getByLabel(label, { exact: true }).inputValue();
export const readFirstRow = (selector) => page.locator(`${selector} tbody tr:first-child td`).allTextContents();
export const getFocusedText = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
export const waitForRowCount = (selector, count) =>
  page.waitForFunction(([s, n]) => document.querySelectorAll(`${s} tbody tr`).length === n, [selector, count]);
export const waitUntilLoaded = () => page.waitForFunction(() => !document.querySelector(".loading, [aria-busy]"));

// Signs in by a link, which discards the state of the previous page.
export async function openPage(fragment, key = PLAYSHARD_API_KEY) {
  await page.goto(`${site}#key=${encodeURIComponent(key)}&${fragment}`);
  await page.waitForFunction(() => !location.hash.includes("key="));
  await waitUntilLoaded();
}

async function postJson(url, body) {
  const response = await fetch(url, { method: "POST", headers: { "x-api-key": PLAYSHARD_API_KEY }, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

// Calls a route of newControlHandler in browser_test.go.
export const controlCluster = (route, message = {}) => postJson(`${process.env.CONTROL_URL}/${route}`, message);

// Writes as another user would.
export const sendCall = (call) => postJson(`${site}api/call?universe=1`, call);

export const failRoute = (route, message) =>
  page.route(`**/api/${route}?*`, (request) => request.fulfill({ status: 503, json: { message } }));

// Waits until the page has handled a successful poll of the universes that began after this call.
export async function waitForPoll() {
  const request = await page.waitForRequest("**/api/universes?*");
  await (await request.response()).finished();
  await page.evaluate(() => new Promise(requestAnimationFrame));
}

export async function assertNoMarkup() {
  assert.equal(await page.locator(":is(main, dialog, #toasts) :is(img, script, i:not(.legend i))").count(), 0);
  assert.equal(await page.title(), "Playshard");
}
