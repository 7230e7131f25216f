// The game server's HTTP API.
import { clearNotice, showNotice } from "./notice.js";

// RejectionError has the server's reason, and the HTTP status.
export class RejectionError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let session;

async function postJSON(path, body, signal) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify(body), signal });
  if (!response.ok) throw new RejectionError((await response.text()).trim(), response.status);
  return response;
}

// streamViews joins the game, and yields the latest view whenever there is a new one.
export async function* streamViews(name, match, signal) {
  const response = await postJSON("api/join", { name, deal: match }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    if (lines.length === 0) continue;
    const view = JSON.parse(lines.at(-1));
    session = view.session;
    yield view;
  }
}

export const fetchOtherServers = async () => (await postJSON("api/servers", {})).json();

export const postAction = async (action) => (await postJSON("api/act", { session, ...action })).json();

// sendAction is postAction for something that the player did. It shows a rejection, and then returns undefined.
export async function sendAction(action) {
  clearNotice();
  try {
    return await postAction(action);
  } catch (error) {
    showNotice(error instanceof RejectionError ? error.message : "The server did not respond.");
  }
}
