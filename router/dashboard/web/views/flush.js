// Erases a scope's memory stores.
import { requestJson, sleep } from "../lib/api.js";
import { h, showToast } from "../lib/dom.js";
import { showFormDialog } from "../lib/form.js";
import { notifyDataChange } from "../lib/panel.js";
import { noSelection, redirect } from "../lib/route.js";

const pollIntervalMs = 100;
const timeoutMs = 30_000;

export function showFlushDialog(view) {
  const { space, sessionSignal: signal } = view;

  async function runFlush() {
    let operation = await requestJson("flush", space, { signal, body: {} });
    for (const deadline = Date.now() + timeoutMs; !operation.done;) {
      if (Date.now() > deadline)
        throw new Error(`The flush has not finished after ${timeoutMs / 1000} seconds. It continues in the background.`);
      await sleep(pollIntervalMs);
      operation = await requestJson("operation", { ...space, id: operation.id }, { signal }).catch((error) => {
        throw new Error(`The flush has started, but its progress is unknown. ${error.message}`);
      });
    }
  }

  showFormDialog(view, {
    title: `Flush universe ${space.universe}?`,
    fields: h("p", {}, `Every hash map, sorted map and queue in its ${space.scope} scope will be erased. This cannot be undone.`),
    label: "Erase everything",
    isDestructive: true,
    confirmText: space.scope,
    submit: runFlush,
    onSuccess() {
      showToast(`Flushed the ${space.scope} scope of universe ${space.universe}.`);
      if (!view.signal.aborted) redirect(noSelection);
      notifyDataChange();
    },
  });
}
