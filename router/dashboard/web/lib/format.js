const integerFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const formatCount = (n) => (n > 0 && n < 10 ? formatCompact(n) : integerFormat.format(n));
export const formatCompact = (n) => compactFormat.format(n);
export const formatPercent = (share) => `${integerFormat.format(share * 100)}%`;
export const formatPlural = (n, noun) => `${formatCount(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;
export const formatDateTime = (ms, timeStyle = "short") =>
  new Date(Number(ms)).toLocaleString([], { dateStyle: "medium", timeStyle, hourCycle: "h23" });
export const formatClockTime = (ms) => new Date(ms).toLocaleTimeString([], { hourCycle: "h23" });
export const formatTimeRange = (fromMs, toMs) =>
  new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" }).formatRange(fromMs, toMs);
export const kinds = { HASH_MAP: "hash map", SORTED_MAP: "sorted map", QUEUE: "queue" };
export const storeKinds = { DATA_STORE: "data store", ORDERED_DATA_STORE: "ordered store" };

// Gives a message of the server a capital and a full stop.
export const formatSentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?\s*$/, ".");

// Writes V1_STANDARD_READ as "V1 standard read".
export const formatEnumName = (name) => name[0] + name.slice(1).toLowerCase().replaceAll("_", " ");

export function formatBytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  const scaled = n / 1024 ** power;
  return `${scaled >= 100 ? integerFormat.format(scaled) : formatCompact(scaled)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

// How far the cluster time is ahead of the browser's clock.
let clusterOffsetMs = 0;

export const getClusterTimeMs = () => Date.now() + clusterOffsetMs;

export function setClusterTime(nowMs) {
  clusterOffsetMs = nowMs - Date.now();
}

export function formatRelativeTime(ms) {
  const seconds = (Number(ms) - getClusterTimeMs()) / 1000;
  const sizes = { day: 86400, hour: 3600, minute: 60 };
  const [unit, size] = Object.entries(sizes).find(([, s]) => Math.abs(seconds) >= 2 * s) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit);
}

// Writes 1, 2, 3, 7 as "1–3, 7".
export function formatRanges(numbers) {
  const starts = numbers.filter((n, i) => numbers[i - 1] !== n - 1);
  const ends = numbers.filter((n, i) => numbers[i + 1] !== n + 1);
  return starts.map((start, i) => (start === ends[i] ? start : `${start}–${ends[i]}`)).join(", ");
}
