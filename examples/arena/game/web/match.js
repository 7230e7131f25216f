// The match: searching, moving, and the last result.
import { sendAction } from "./api.js";
import { formatSecondsLeft, getElement, setClickHandler, setText } from "./dom.js";

const moveButtons = [...getElement("moves").children];

setClickHandler(getElement("queue"), () => sendAction({ do: "queue" }));
setClickHandler(getElement("cancel"), () => sendAction({ do: "cancel" }));
for (const button of moveButtons) setClickHandler(button, () => sendAction({ do: "play", move: button.value }));

export function renderMatch({ match, waiting, lastMatch }) {
  getElement("queue").hidden = waiting || Boolean(match);
  getElement("cancel").hidden = !waiting;
  for (const button of moveButtons) {
    button.disabled = !match || Boolean(match.move);
    button.classList.toggle("chosen", match?.move === button.value);
  }
  const opponent = match?.opponent;
  setText(getElement("headline"), match ? `Against ${opponent.player}` : waiting ? "Looking for an opponent…" : lastMatch || "Ready?");
  setText(getElement("detail"), match ? `Rated ${opponent.rating}, on ${opponent.server}. ${formatSecondsLeft(match.ends)} left.` : "");
}
