// A listing shows one page of a route at a time, below an optional search box.
import { requestJson } from "./api.js";
import { h, renderButton, renderEmptyState } from "./dom.js";
import { formatPlural } from "./format.js";
import { newPanel } from "./panel.js";

const typingDelayMs = 250;

// getParams returns the query. The page has its rows in field, and renderRows(rows, page, isFirstPage) draws them. A listing with
// searchLabel has a search box, and controls are more inputs beside it, whose changes restart the listing. With
// refreshesFirstPage, a refresh or a change of data returns to the first page.
export function renderListing(view, { route, getParams, field, renderRows, emptyText, searchLabel, controls, refreshesFirstPage }) {
  const input = h("input", { type: "search", ariaLabel: searchLabel, placeholder: searchLabel, autocapitalize: "off", spellcheck: false });
  let tokens = [];
  let timer;

  async function loadPage(signal) {
    const [filter, pageTokens] = [input.value.trim(), tokens];
    const page = await requestJson(route, { ...getParams(), filter, pageToken: pageTokens.at(-1) ?? "" }, { signal });
    return { page, filter, pageTokens };
  }

  function goToPage(pageTokens) {
    tokens = pageTokens;
    return panel.reload();
  }

  const refreshPage = () => goToPage(refreshesFirstPage ? [] : tokens);

  function describeEmptyPage({ page, filter, pageTokens }) {
    if (filter && page.nextPageToken) return `No match in the ${formatPlural(page.scanned, "row")} searched so far.`;
    if (pageTokens.length > 0) return "There are no more.";
    return filter ? `Nothing matches “${filter}”.` : emptyText;
  }

  function renderPage(loaded) {
    const { page, filter, pageTokens } = loaded;
    // A disabled button would lose the focus.
    const renderStep = (label, isEnabled, target) =>
      h("button", { ariaDisabled: !isEnabled, onclick: () => isEnabled && goToPage(target) }, label);
    const steps = (page.nextPageToken || pageTokens.length > 0) && [
      h("span.muted", {}, `Page ${pageTokens.length + 1}`),
      renderStep("Previous", pageTokens.length > 0, pageTokens.slice(0, -1)),
      renderStep(filter ? "Search further" : "Next", Boolean(page.nextPageToken), [...pageTokens, page.nextPageToken]),
    ];
    return [
      h(
        "div.rows",
        {},
        page[field].length > 0 ? renderRows(page[field], page, pageTokens.length === 0) : renderEmptyState(describeEmptyPage(loaded)),
      ),
      h("div.actions", {}, renderButton("button.quiet.leading", "Refresh", refreshPage), steps),
    ];
  }

  function restartAfter(delayMs) {
    clearTimeout(timer);
    timer = setTimeout(goToPage, delayMs, []);
  }

  const panel = newPanel(view, { id: route, load: loadPage, render: renderPage });
  if (refreshesFirstPage) addEventListener("datachange", () => tokens.length > 0 && refreshPage(), { signal: view.signal });
  const onsubmit = (event) => {
    event.preventDefault();
    restartAfter(0);
  };
  const search = h("form.search", { role: "search", onsubmit, oninput: () => restartAfter(typingDelayMs) }, input, controls);
  return [searchLabel && search, panel.element];
}
