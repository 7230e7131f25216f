// Requests to the node that served the page.
import { formatSentence } from "./format.js";

// The key is kept for this tab only.
export const apiKey = {
  get: () => sessionStorage.getItem("key"),
  clear: () => sessionStorage.removeItem("key"),
  // Removes the quotes and spaces that a document or a chat adds. Throws if the rest cannot be a header's value.
  set(pasted) {
    const secret = pasted.replace(/^[\s\p{Cf}\p{Pi}\p{Pf}„]+|[\s\p{Cf}\p{Pi}\p{Pf}]+$/gu, "").replace(/^(["'`])(.+)\1$/, "$2");
    if (!/^[!-~]+$/.test(secret)) throw new Error("An API key has only printable ASCII characters, and no spaces.");
    sessionStorage.setItem("key", secret);
  },
};

// A node retries a call for 10 seconds before it reports why it failed.
const defaultTimeoutMs = 15_000;
// The timeout of requests that a healthy node answers without retries.
export const pollTimeoutMs = 6000;

// httpStatus is 0 if there was no response. status is that of a playshard.v1.Error.
export class ApiError extends Error {
  constructor(httpStatus, { message, status, outcomeUnknown, retryAfterMs }) {
    const retryHint = retryAfterMs > 0 ? ` Try again in ${Math.ceil(retryAfterMs / 1000)} s.` : "";
    const outcomeHint = outcomeUnknown ? " The change may have been applied: check before you repeat it." : "";
    super(`${formatSentence(message)}${retryHint}${outcomeHint}`);
    Object.assign(this, { httpStatus, status });
  }
}

// Sends a POST if there is a body. A 401 also raises the event "unauthenticated" on the window.
export async function requestJson(route, params, { signal, body, timeoutMs = defaultTimeoutMs }) {
  const timeout = AbortSignal.timeout(timeoutMs);
  let response, text;
  try {
    response = await fetch(`api/${route}?${new URLSearchParams(params)}`, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { "x-api-key": apiKey.get() },
      signal: AbortSignal.any([signal, timeout]),
    });
    text = await response.text();
  } catch {
    signal.throwIfAborted();
    const message = timeout.aborted ? `This node did not respond within ${timeoutMs / 1000} seconds` : "This node cannot be reached";
    throw new ApiError(0, { message, outcomeUnknown: Boolean(body) });
  }
  if (!response.headers.get("content-type")?.includes("json")) {
    throw new ApiError(response.status, {
      message: `HTTP status ${response.status}: ${text.slice(0, 200)}`,
      outcomeUnknown: Boolean(body),
    });
  }
  if (response.ok) return JSON.parse(text);
  const error = new ApiError(response.status, JSON.parse(text));
  if (response.status === 401) dispatchEvent(new CustomEvent("unauthenticated", { detail: error.message }));
  throw error;
}

// Makes a playshard.v1.Call in the universe of view, and returns its Reply. Leaving the view does not cancel it.
export const sendCall = (view, call) => requestJson("call", { universe: view.space.universe }, { signal: view.sessionSignal, body: call });

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
