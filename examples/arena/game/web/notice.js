// The notice: one short message at the bottom of the window, wherever the page is scrolled to.
import { getElement } from "./dom.js";

const noticeDurationMs = 5000;
let timer;

export function showNotice(text) {
  clearTimeout(timer);
  getElement("notice").textContent = text;
  timer = setTimeout(clearNotice, noticeDurationMs);
}

export function clearNotice() {
  getElement("notice").textContent = "";
}
