// The editors' panes, each of which shows the row that is chosen in the one before it. A narrow screen shows only
// the last pane.
import { h } from "./dom.js";
import { navigate } from "./route.js";

const getCurrentRow = (pane) => pane?.querySelector(".choice[aria-current=true]") ?? pane?.querySelector("tbody button");

// Navigating by closeChanges closes the pane. The first pane has none.
export function renderPane({ title, note, closeChanges, actions }, ...body) {
  function closePane() {
    const previous = listPanes().at(listPanes().indexOf(pane) - 1);
    const row = getCurrentRow(previous);
    if (navigate(closeChanges)) (row ?? previous.querySelector("input"))?.focus();
  }
  const close = closeChanges && h("button.quiet.close", { ariaLabel: "Close", title: "Close (Esc)", onclick: closePane });
  const head = h("div.pane-head", {}, h("div.pane-title", {}, h("h2", {}, title), h("span.muted", {}, note)), actions, close);
  const pane = h("section.card.pane", {}, head, body);
  // The row that opened the pane keeps the focus, unless the pane has hidden it.
  const opener = document.activeElement;
  queueMicrotask(() => {
    if (close && !opener.checkVisibility() && pane.checkVisibility()) close.focus();
  });
  return pane;
}

const listPanes = () => [...document.querySelectorAll(".pane")];

export const renderPanes = (...panes) => h("div.panes", { onkeydown: handleKey }, panes);

function handleKey(event) {
  const { target, key } = event;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const pane = target.closest(".pane");
  if (key === "Escape" && !(target.type === "search" && target.value)) return pane.querySelector(".close")?.click();
  const next = findFocusTarget(target, pane, key);
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function findFocusTarget(target, pane, key) {
  const search = pane.querySelector("[type=search]");
  if (target === search) return key === "ArrowDown" && pane.querySelector("tbody button");
  if (target.matches("input, textarea, select")) return;
  if (key === "/") return search;
  const row = target.closest("tr");
  const getNeighbor = (offset) => listPanes()[listPanes().indexOf(pane) + offset];
  switch (key) {
    case "ArrowDown":
      return row?.nextElementSibling?.querySelector("button");
    case "ArrowUp":
      return row && (row.previousElementSibling?.querySelector("button") ?? search);
    case "ArrowRight":
      return getNeighbor(1)?.querySelector("[name=value]") ?? getCurrentRow(getNeighbor(1));
    case "ArrowLeft":
      return getCurrentRow(getNeighbor(-1));
  }
}
