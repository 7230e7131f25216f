// A panel loads one thing, and shows that it is loading, has failed or is stale. No other request changes that state.
import { sleep } from "./api.js";
import { h, patchChildren, renderButton, setChildren } from "./dom.js";
import { formatClockTime } from "./format.js";

// Makes the panels that show stored data load it again.
export const notifyDataChange = () => dispatchEvent(new Event("datachange"));

// load(signal) returns the data, and render(data) its nodes. A panel with intervalMs polls, and any other reloads
// after notifyDataChange. A reload never replaces an unsaved edit.
export function newPanel(view, { id, load, render, intervalMs }) {
  const status = h("div.panel-status", {}, h("p.empty.loading", {}, "Loading…"));
  const body = h("div.panel-body", {});
  const element = h("div.panel", { id }, status, body);
  let controller, loadedAtMs, activeLoad;

  async function loadAndShow(signal) {
    try {
      const data = await load(signal);
      signal.throwIfAborted();
      keepFocus(element, () => {
        if (!body.querySelector("[data-dirty]")) patchChildren(body, render(data));
        setChildren(status);
      });
      element.classList.remove("stale");
      loadedAtMs = Date.now();
    } catch (error) {
      if (signal.aborted) return;
      const staleNote = loadedAtMs && ` The data below is stale: it was loaded at ${formatClockTime(loadedAtMs)}.`;
      const text = h("span", {}, error.message, staleNote);
      patchChildren(status, h("p.banner.Critical", { role: "alert" }, text, renderButton("button", "Retry", reload)));
      element.classList.add("stale");
    }
    element.ariaBusy = null;
  }

  // Cancels the load in progress, so that an older response never replaces a newer one.
  function startLoad() {
    controller?.abort();
    controller = new AbortController();
    activeLoad = loadAndShow(AbortSignal.any([view.signal, controller.signal]));
    return activeLoad;
  }

  function reload() {
    element.ariaBusy = true;
    return startLoad();
  }

  async function runPollLoop() {
    while (!view.signal.aborted) {
      await activeLoad;
      await sleep(intervalMs - (Date.now() % 1000) + 100);
      if (!document.hidden && !element.ariaBusy && !view.signal.aborted) startLoad();
    }
  }

  reload();
  if (intervalMs) {
    runPollLoop();
    document.addEventListener("visibilitychange", () => document.hidden || reload(), { signal: view.signal });
  } else {
    addEventListener("datachange", reload, { signal: view.signal });
  }
  return { element, reload };
}

// Runs update. If that removes the focused control of element, its successor or the first control takes the focus.
function keepFocus(element, update) {
  const focused = document.activeElement;
  const hadFocus = element.contains(focused);
  update();
  if (!hadFocus || focused.isConnected) return;
  const controls = [...element.querySelectorAll("button, input, textarea")];
  (controls.find((control) => control.name && control.name === focused.name) ?? controls[0])?.focus({ preventScroll: true });
}
