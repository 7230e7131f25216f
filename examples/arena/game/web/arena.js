// Holds what the server has sent, and renders each part of the page from it.
import { postAction } from "./api.js";
import { renderAuctions } from "./auctions.js";
import { getElement, setText, updateRows } from "./dom.js";
import { renderInventory } from "./inventory.js";
import { refreshOtherServers, startJoinForm } from "./join.js";
import { renderLeaderboard } from "./leaderboard.js";
import { renderMatch } from "./match.js";

const lobbyIntervalMs = 5000;
let view, playerName;
let lobby = {};

startJoinForm(receiveView);
refreshOtherServers();
setInterval(renderPage, 1000);
setInterval(() => {
  if (document.hidden) return;
  refreshLobby();
  refreshOtherServers();
}, lobbyIntervalMs);

function receiveView(nextView, name) {
  const isLobbyStale = nextView?.profile.played !== view?.profile.played;
  [view, playerName] = [nextView, name];
  renderPage();
  if (isLobbyStale) refreshLobby();
}

async function refreshLobby() {
  if (!view) return;
  lobby = await postAction({ do: "lobby" }).catch(() => lobby);
  renderPage();
}

function renderPage() {
  getElement("join").hidden = Boolean(view);
  getElement("game").hidden = getElement("player").hidden = !view;
  if (!view) return;
  setText(getElement("who"), `${playerName} on ${view.server}, rated ${view.profile.rating}`);
  renderMatch(view);
  renderLeaderboard(lobby);
  renderInventory(view.profile, lobby.chest, refreshLobby);
  renderAuctions(view.auctions ?? [], playerName);
  const news = view.news ?? ["The results of your matches and auctions appear here."];
  updateRows(
    getElement("news"),
    news.map((line, index) => ({ key: String(index), cells: [line] })),
  );
}
