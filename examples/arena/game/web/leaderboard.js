// The top ten, and the player's own rank.
import { sendAction } from "./api.js";
import { getElement, setText, updateRows } from "./dom.js";

export function renderLeaderboard({ top, rank, players }) {
  setText(getElement("rank"), rank ? `you are #${rank} of ${players}` : "");
  const rows = (top ?? []).map(({ player, rating, wins }, index) => ({
    key: player,
    cells: [index + 1, [{ label: player, onClick: () => inspectPlayer(player) }], rating, wins],
  }));
  updateRows(getElement("top"), rows);
}

async function inspectPlayer(name) {
  const profile = await sendAction({ do: "inspect", name });
  if (profile) setText(getElement("card"), `${name} has won ${profile.wins} of ${profile.played}, and has ${profile.coins} coins.`);
}
