// The state of the page that a link can carry. It is kept in the address's fragment.
import { h, setChildren } from "./dom.js";

export const readRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

const buildFragment = (changes) => `#${new URLSearchParams(Object.entries({ ...readRoute(), ...changes }).filter(([, value]) => value))}`;

const hasUnsavedChanges = () => document.querySelector("form[data-dirty]") !== null;

// Returns false if the user keeps an unsaved edit.
export const confirmDiscard = () => !hasUnsavedChanges() || confirm("Discard your unsaved changes?");

// Applies changes, in which an empty value removes its parameter. Returns false if the user keeps an unsaved edit.
export function navigate(changes) {
  if (buildFragment(changes) === buildFragment({})) return true;
  if (!confirmDiscard()) return false;
  history.pushState(null, "", buildFragment(changes));
  dispatchEvent(new Event("routechange"));
  return true;
}

// Is navigate, but adds no entry to the history.
export function redirect(changes) {
  history.replaceState(null, "", buildFragment(changes));
  dispatchEvent(new Event("routechange"));
}

// The parameters that belong to one universe and scope.
export const noSelection = { kind: "", name: "", item: "", store: "", entry: "", from: "", to: "" };

// Returns an element that holds render's result, and renders it again only when getIdentity(route) changes. All
// that lies outside it keeps its state and its focus. The view that render gets ends with its content.
export function renderSlot(view, getIdentity, render) {
  const slot = h("div.slot", {});
  let identity, controller;
  const updateSlot = () => {
    const route = readRoute();
    const latest = JSON.stringify([getIdentity(route)]);
    if (latest === identity) return;
    identity = latest;
    controller?.abort();
    controller = new AbortController();
    setChildren(slot, render({ ...view, signal: AbortSignal.any([view.signal, controller.signal]) }, route));
  };
  addEventListener("routechange", updateSlot, { signal: view.signal });
  updateSlot();
  return slot;
}

// Returns a button that navigates by changes, and is marked while isCurrent(route) holds.
export const renderChoice = (tag, label, changes, isCurrent) =>
  h(`${tag}.choice`, { isCurrent, ariaCurrent: isCurrent(readRoute()), onclick: () => navigate(changes) }, label);

// Returns a row's link to the details that params name. Following it clears the parameters in cleared.
export function renderRowLink(label, params, cleared = {}) {
  const isCurrent = (route) => Object.entries(params).every(([name, value]) => route[name] === value);
  return Object.assign(renderChoice("button.link.name", label, { ...cleared, ...params }, isCurrent), { title: label });
}

let shownAddress = location.href;
// The Back button has changed the address by now, so keeping an edit must restore it.
addEventListener("hashchange", () => {
  if (confirmDiscard()) dispatchEvent(new Event("routechange"));
  else history.pushState(null, "", shownAddress);
});
addEventListener("routechange", () => {
  shownAddress = location.href;
  const route = readRoute();
  for (const choice of document.querySelectorAll(".choice")) choice.ariaCurrent = choice.isCurrent(route);
});
addEventListener("beforeunload", (event) => {
  if (hasUnsavedChanges()) event.preventDefault();
});
