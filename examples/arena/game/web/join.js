// The join form, and the connection that it starts. The form is visible whenever the player is not in the game.
import { fetchOtherServers, RejectionError, sendAction, streamViews } from "./api.js";
import { createElement, getElement } from "./dom.js";

const retryDelayMs = 1000;
// A returning player waits this long for their own lock, which a dead server holds for up to 10 seconds.
const lockWaitMs = 15_000;
const storageKey = "arena-player";

const form = getElement("join");
let connection = new AbortController();
let otherServers = [];

// startJoinForm calls onView with each view and the player's name, and with no arguments when the connection ends.
export function startJoinForm(onView) {
  form.onsubmit = (event) => {
    event.preventDefault();
    runConnection({ name: form.player.value.trim() }, false, onView);
  };
  // A link from another server carries the player in its fragment. After a reload, the tab's storage has them.
  const player = Object.fromEntries(new URLSearchParams(location.hash.slice(1) || sessionStorage.getItem(storageKey) || ""));
  history.replaceState(null, "", location.pathname);
  if (player.name) {
    form.player.value = player.name;
    showStatus(`Rejoining as ${player.name}…`);
    runConnection(player, true, onView);
  }
  getElement("leave").onclick = () => {
    connection.abort();
    sessionStorage.removeItem(storageKey);
    showStatus("");
    onView();
  };
}

export async function refreshOtherServers() {
  otherServers = await fetchOtherServers().catch(() => otherServers);
}

// runConnection keeps player in the game. It retries only for a player who has been in it from this tab.
async function runConnection(player, isReturning, onView) {
  connection.abort();
  connection = new AbortController();
  const { signal } = connection;
  let lockDeadline;
  while (!signal.aborted) {
    try {
      for await (const view of streamViews(player.name, player.match, signal)) {
        const mustQueueAgain = player.waiting && getElement("game").hidden;
        player = { name: player.name, match: view.match?.id ?? "", waiting: view.waiting ? "1" : "" };
        sessionStorage.setItem(storageKey, new URLSearchParams(player));
        [isReturning, lockDeadline] = [true, undefined];
        onView(view, player.name);
        if (mustQueueAgain) sendAction({ do: "queue" });
      }
      showStatus("The connection has ended. Rejoining…");
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof RejectionError) {
        const isLocked = error.status === 409;
        if (isLocked) lockDeadline ??= Date.now() + lockWaitMs;
        if (!isReturning || error.status === 400 || Date.now() > lockDeadline) {
          sessionStorage.removeItem(storageKey);
          return showStatus(error.message);
        }
        showStatus(isLocked ? `Rejoining as ${player.name}…` : error.message);
      } else if (error instanceof TypeError) {
        // That is how fetch reports a lost connection.
        showServerGone(isReturning ? player : {});
        if (!isReturning) return;
      } else {
        throw error;
      }
    }
    onView();
    await new Promise((resolve) => setTimeout(resolve, retryDelayMs));
  }
}

function showServerGone(player) {
  const status = getElement("status");
  const fragment = String(new URLSearchParams(player));
  if (status.querySelector("a")?.hash.slice(1) === fragment) return; // The links stay in place between retries.
  const links = otherServers.flatMap(({ name, url }) => [" ", createElement("a", { href: `${url}#${fragment}` }, `Continue on ${name}`)]);
  showStatus("This server is not responding.", ...links);
}

function showStatus(...content) {
  getElement("status").replaceChildren(...content);
}
