// Signs in and out.
import { apiKey } from "./lib/api.js";
import { setChildren } from "./lib/dom.js";
import { confirmDiscard, readRoute, redirect } from "./lib/route.js";
import { startShell } from "./views/shell.js";

const $ = (selector) => document.querySelector(selector);
let session = new AbortController();

function showSignIn(reason = "") {
  session.abort();
  apiKey.clear();
  $("#shell").hidden = true;
  $("#sign-in").hidden = false;
  $("#sign-in-error").textContent = reason;
  setChildren($("main"));
  $("#key").focus();
}

function signIn(secret) {
  try {
    apiKey.set(secret);
  } catch (error) {
    return showSignIn(error.message);
  }
  session.abort();
  session = new AbortController();
  $("#sign-in").hidden = true;
  $("#shell").hidden = false;
  startShell(session.signal);
}

// Returns the key of a sign-in link, if any, and removes it from the address bar.
function takeLinkedKey() {
  const { key } = readRoute();
  if (key) redirect({ key: "" });
  return key;
}

function signInFromLink() {
  const key = takeLinkedKey();
  if (key) signIn(key);
}

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn($("#key").value);
  $("#key").value = "";
};
$("#sign-out").onclick = () => {
  if (confirmDiscard()) showSignIn();
};
addEventListener("unauthenticated", (event) => showSignIn(event.detail));
addEventListener("hashchange", signInFromLink);

const initialKey = takeLinkedKey() || apiKey.get();
if (initialKey) signIn(initialKey);
else showSignIn();
