// The limits that rejected calls in a period, each with its remedy.
import { h, patchChildren, renderButton, renderCard } from "../lib/dom.js";
import { formatCount, formatDateTime, formatEnumName, formatPlural, kinds, storeKinds } from "../lib/format.js";
import { describeFraction, formatAmount, newRowLimiter, renderLimitMeter } from "./limits.js";
import { showRemedy } from "./remedies.js";

const minuteMs = 60_000;

export const formatSubject = (use) => `${kinds[use.kind] ?? storeKinds[use.kind]} “${use.name}”`;

function describeCause(use) {
  // The history of formats 1 and 2 does not say whether a key's reads or its writes were rejected.
  if (use.cause.startsWith("KEY_") && !use.name) return "Requests to keys that are not listed";
  const key = `key “${use.key}” of ${formatSubject(use)}`;
  return {
    UNIVERSE_UNITS: use.budget
      ? `The ${formatEnumName(use.budget).replace(/^(?!V1)./, (first) => first.toLowerCase())} budget`
      : "The universe's request quota",
    STRUCTURE_UNITS: `Requests to ${use.name ? formatSubject(use) : "structures that are not listed"}`,
    PARTITION_UNITS: use.partition == null ? "A partition or a key" : `Partition ${use.partition}`,
    KEY_READ_UNITS: `Reads of ${key}`,
    KEY_WRITE_UNITS: `Writes to ${key}`,
    UNIVERSE_MEMORY: "The universe's memory quota",
    STRUCTURE_ITEMS: "The number of items in a structure",
    STRUCTURE_BYTES: "The size of a structure",
    UNIVERSE_STORAGE: "The universe's storage",
    TOPIC_MESSAGES: `Deliveries on ${use.name ? `topic “${use.name}”` : "a topic"}`,
    UNIVERSE_MESSAGES: "Deliveries on all topics",
  }[use.cause];
}

// Names what took the most of a partition: a structure that lies on it, or else a key. Listings and the keys of standard
// stores have no row here, so a user of under a tenth is not named.
function describeBusiestUser({ partition, peak }, limits) {
  const users = limits.filter((use) => use.partition === partition && use.name && (!use.key || use.kind === "HASH_MAP"));
  const [busiest] = users.toSorted((a, b) => b.peak - a.peak);
  return busiest?.peak >= peak / 10 && `Its busiest is ${busiest.key ? `key “${busiest.key}” of ` : ""}${formatSubject(busiest)}.`;
}

// Returns a function that renders the card for a response of a usage route.
export function newCausesRenderer(view, family, pickMoment) {
  let latest;
  const limitRows = newRowLimiter(4, () => patchChildren(document.querySelector("#causes"), renderList(latest)));

  function renderCause(use) {
    const title = describeCause(use);
    const peak =
      use.limit > 0 &&
      (use.peak > 0
        ? `Peak ${formatAmount(use, use.peak)}, ${describeFraction(use)} a minute.`
        : `The limit is ${formatAmount(use, use.limit)} a minute.`);
    const busiest = use.cause === "PARTITION_UNITS" && use.partition != null && describeBusiestUser(use, latest.summary.limits);
    const showsTime = use.rejectedAtMs > 0 && !latest.isLive && latest.summary.toMs - latest.summary.fromMs > minuteMs;
    return h(
      "li",
      {},
      h(
        "div.cause",
        {},
        h("b", {}, title),
        h("span.muted", {}, [peak, busiest].filter(Boolean).join(" ")),
        use.peak > 0 && renderLimitMeter(use),
      ),
      h("b.bad", {}, `${formatCount(use.rejected)} rejected`),
      h(
        "span.links",
        {},
        showsTime && renderButton("button.link", `Last: ${formatDateTime(use.rejectedAtMs)}`, () => pickMoment(use.rejectedAtMs, minuteMs)),
        renderButton("button.link", "Remedy", () => showRemedy(view, family, use.cause, title)),
      ),
    );
  }

  const listCauses = (usage) => usage.summary.limits.filter((use) => use.rejected > 0);
  const renderList = (usage) => limitRows(listCauses(usage), (causes) => h("ul.causes", {}, causes.map(renderCause)));

  return (usage) => {
    latest = usage;
    const count = listCauses(usage).length;
    return h(
      "div.stack",
      {},
      count > 0 && renderCard("Why calls were rejected", formatPlural(count, "limit"), h("div", { id: "causes" }, renderList(usage))),
    );
  };
}
