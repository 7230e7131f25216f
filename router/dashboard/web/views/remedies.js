// What to do about each cause of rejections. docs/troubleshooting.md has the same advice.
import { h } from "../lib/dom.js";
import { renderCloseButton, showDialog } from "../lib/form.js";

const splitStructure = "Split the structure into several, by league, region or a hash of the key.";
const checkUsers = "Check the number of users with “playshard universe show”: the limit grows with them.";
const buyMore = "Set a budget with “playshard universe budget” to pay for use above the limit.";
const fullStructure = [
  splitStructure,
  "Give items a shorter expiration.",
  "For a queue, check that readers remove what they read: a read only hides items.",
];

// By family and cause. Each has an explanation, and then the steps.
const remedies = {
  MEMORY_STORES: {
    UNIVERSE_UNITS: [
      "The universe spent its request quota. Sharding does not help.",
      checkUsers,
      "Call less often, or read fewer items in each call.",
      buyMore,
    ],
    STRUCTURE_UNITS: ["One structure reached its limit, counted over all its partitions.", splitStructure],
    PARTITION_UNITS: [
      "One partition reached its limit. A sorted map or a queue is stored on a single partition, and a range or a read costs a unit for each item.",
      splitStructure,
      "Read fewer items, and cache a top list on each game server.",
      "Use a hash map if order does not matter.",
      "List hash maps less often: every listing starts on partition 0.",
    ],
    KEY_READ_UNITS: [
      "One hash-map key reached its limit on reads. An update counts as a read.",
      "Write the value to several keys, and read one at random.",
      "Cache the value on each game server.",
    ],
    KEY_WRITE_UNITS: [
      "One hash-map key reached its limit on sets, updates and removes.",
      "Give each server or shard its own key, and combine them on reading.",
      "Batch changes before writing.",
    ],
    UNIVERSE_MEMORY: [
      "The universe filled its memory quota, which follows its peak users. Nothing is evicted.",
      "Find the large structures on the Data page.",
      "Give items a shorter expiration, and remove them when done.",
      "Store smaller values.",
      buyMore,
    ],
    STRUCTURE_ITEMS: ["A sorted map or queue holds its maximum number of items.", ...fullStructure],
    STRUCTURE_BYTES: [
      "A sorted map or queue reached its maximum size.",
      ...fullStructure,
      "Keep the values in a hash map, and only their keys here.",
    ],
  },
  DATA_STORES: {
    UNIVERSE_UNITS: [
      "The universe spent one of its data-store budgets, which all its servers share. Sharding does not help.",
      "Save less often, and keep each player's data in one key.",
      "Cache reads and listings, or keep a copy in a memory store.",
      checkUsers,
      buyMore,
    ],
    PARTITION_UNITS: [
      "One partition reached its limit. An ordered store is stored on a single partition.",
      "Split the ordered store into several, by a hash of the key, and merge their top entries.",
      "Write scores less often, and cache the top list.",
    ],
    KEY_READ_UNITS: [
      "One key reached its limit on bytes read. Each read counts as at least 1 KB.",
      "Cache the value on each game server, or in a memory store.",
      "Split a large value over several keys.",
    ],
    KEY_WRITE_UNITS: [
      "One key reached its limit on bytes written. Each write counts as at least 1 KB.",
      "Batch changes before writing.",
      "Split the value over several keys, and write only those that changed.",
    ],
    UNIVERSE_STORAGE: [
      "The universe reached its storage limit, or its kept versions fill its share of a disk.",
      "Find the large stores on the Data stores page, and delete what is not needed.",
      "Compare Storage and History in “playshard universe show”. If History is large, run “playshard universe purge-versions”.",
      buyMore,
    ],
  },
  MESSAGING: {
    TOPIC_MESSAGES: [
      "One topic reached its limit on deliveries. A message counts once for each subscription.",
      "Publish less often, or combine messages.",
      "Use several topics, to each of which fewer servers subscribe.",
    ],
    UNIVERSE_MESSAGES: [
      "The universe reached its limit on deliveries over all topics. A message counts once for each subscription.",
      "Publish less often, or combine messages.",
      "Have each game server report its players: the limit grows with the servers.",
    ],
  },
};

export function showRemedy(view, family, cause, title) {
  const [explanation, ...steps] = remedies[family][cause];
  showDialog(
    view,
    title,
    h("p", {}, explanation),
    h(
      "ul",
      {},
      steps.map((step) => h("li", {}, step)),
    ),
    h("div.actions", {}, renderCloseButton()),
  );
}
