// JSON values as text. They are never converted to objects, which would round large numbers and reorder keys.
import { h, renderButton } from "./dom.js";
import { formatCount } from "./format.js";

// A browser takes seconds to lay out a value of megabytes.
const maxShownChars = 100_000;
// Keeps the result's size linear in the input's.
const maxIndentLevel = 16;
const tokenPattern = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;

// Returns valid JSON with one member or element on each line.
export function indentJson(text) {
  let depth = 0;
  const startLine = (change) => {
    depth += change;
    return `\n${"  ".repeat(Math.min(depth, maxIndentLevel))}`;
  };
  const formatToken = (token) => {
    if (token === "{" || token === "[") return token + startLine(1);
    if (token === "}" || token === "]") return startLine(-1) + token;
    if (token === ",") return token + startLine(0);
    return token === ":" ? ": " : token;
  };
  return (text.match(tokenPattern) ?? []).map(formatToken).join("");
}

// Returns text, or throws an error that names label if it is not JSON.
export function requireJson(label, text) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${label} is not valid JSON, in which a string needs double quotes. ${error.message}`);
  }
  return text;
}

// Returns the field "value", and a function that reads it. A large value starts as a preview that cannot be edited.
export function newValueField(stored, { readOnly = false, fileName } = {}) {
  const indented = indentJson(stored);
  let isPreview = indented.length > maxShownChars;
  const rows = isPreview ? 18 : Math.min(Math.max(indented.split("\n").length + 1, 5), 18);
  const area = h("textarea", {
    name: "value",
    ariaLabel: "Value",
    rows,
    readOnly: readOnly || isPreview,
    spellcheck: false,
    autocapitalize: "off",
  });
  area.value = indented.slice(0, maxShownChars);
  const getText = () => (isPreview ? stored : area.value);

  function showWholeValue() {
    isPreview = false;
    Object.assign(area, { value: stored, readOnly }).focus();
    previewNote.remove();
  }
  function formatValue() {
    try {
      area.value = indentJson(requireJson("The value", area.value));
    } catch (error) {
      area.setCustomValidity(error.message);
      area.reportValidity();
    }
  }
  function downloadValue() {
    const href = URL.createObjectURL(new Blob([getText()], { type: "application/json" }));
    h("a", { href, download: `${fileName}.json` }).click();
    URL.revokeObjectURL(href);
  }

  area.oninput = () => area.setCustomValidity("");
  const previewNote =
    isPreview &&
    h("span.muted", {}, `The first ${formatCount(maxShownChars)} characters. `, renderButton("button.link", "Show all", showWholeValue));
  const tools = [
    !area.readOnly && renderButton("button.link", "Format", formatValue),
    fileName && renderButton("button.link", "Download", downloadValue),
  ];
  const element = h("div.field", {}, h("div.field-head", {}, h("span.leading", {}, "Value"), tools), area, previewNote);
  return { element, readValue: () => requireJson("The value", getText()) };
}
