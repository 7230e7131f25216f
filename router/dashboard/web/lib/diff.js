// Compares two texts line by line.
import { h, renderEmptyState } from "./dom.js";
import { formatPlural } from "./format.js";

const contextLines = 3;
const maxShownLines = 2000;
const maxLineChars = 2000;
// Bounds the table of the longest common subsequence. Above it, the part that differs is shown as replaced whole.
const maxTableCells = 4_000_000;

// Returns every line as [tag, text], where tag is "del", "ins" or, for a line of both, "span".
function compareLines(before, after) {
  let [start, end] = [0, 0];
  const shorterLength = Math.min(before.length, after.length);
  while (start < shorterLength && before[start] === after[start]) start++;
  while (end < shorterLength - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  const [removed, added] = [before.slice(start, before.length - end), after.slice(start, after.length - end)];
  const tagLines = (tag, lines) => lines.map((line) => [tag, line]);
  const isTooLarge = removed.length * added.length > maxTableCells;
  const middle = isTooLarge ? [...tagLines("del", removed), ...tagLines("ins", added)] : alignLines(removed, added);
  return [...tagLines("span", before.slice(0, start)), ...middle, ...tagLines("span", before.slice(before.length - end))];
}

function alignLines(before, after) {
  // common[i * width + j] is the length of the longest common subsequence of before[i:] and after[j:].
  const width = after.length + 1;
  const common = new Uint16Array((before.length + 1) * width);
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      const cell = i * width + j;
      common[cell] = before[i] === after[j] ? common[cell + width + 1] + 1 : Math.max(common[cell + width], common[cell + 1]);
    }
  }
  const lines = [];
  for (let i = 0, j = 0; i < before.length || j < after.length;) {
    const cell = i * width + j;
    if (before[i] === after[j]) {
      lines.push(["span", before[i++]]);
      j++;
    } else if (j === after.length || (i < before.length && common[cell + width] >= common[cell + 1])) {
      lines.push(["del", before[i++]]);
    } else {
      lines.push(["ins", after[j++]]);
    }
  }
  return lines;
}

export function renderDiff(before, after) {
  if (before === after) return renderEmptyState("They are the same.");
  const lines = compareLines(before.split("\n"), after.split("\n"));
  const isNearChange = (i) => lines.slice(Math.max(i - contextLines, 0), i + contextLines + 1).some(([tag]) => tag !== "span");
  const shown = lines.flatMap((line, i) => (isNearChange(i) ? [line] : i === 0 || isNearChange(i - 1) ? [["span.muted", "⋯"]] : []));
  const omittedCount = shown.length - maxShownLines;
  const renderLine = ([tag, text]) => h(tag, {}, text.length > maxLineChars ? `${text.slice(0, maxLineChars)}…` : text);
  return h(
    "code.diff",
    { tabIndex: 0 },
    shown.slice(0, maxShownLines).map(renderLine),
    omittedCount > 0 && h("span.muted", {}, `and ${formatPlural(omittedCount, "more line")}`),
  );
}
