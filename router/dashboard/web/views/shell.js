// The header, and the page that the route names. It polls for the universes, which also tests the connection.
import { apiKey, pollTimeoutMs, requestJson, sleep } from "../lib/api.js";
import { h, patchChildren, renderButton, renderEmptyState, setChildren } from "../lib/dom.js";
import { setClusterTime } from "../lib/format.js";
import { navigate, noSelection, readRoute, redirect, renderChoice, renderSlot } from "../lib/route.js";
import { renderClusterPage } from "./cluster.js";
import { renderCostsPage } from "./costs.js";
import { renderDataPage } from "./data.js";
import { renderStoresPage } from "./stores.js";
import { renderUsagePage, usagePages } from "./usage.js";

const pollIntervalMs = 3000;
const $ = (selector) => document.querySelector(selector);

const describeUsagePage = (name, label, hasScopes) => ({
  label,
  hasScopes,
  permission: "universe:read",
  hasHistory: true,
  render: (view) => renderUsagePage(view, usagePages[name]),
});

// A page with hasHistory can show a deleted universe.
const pages = new Map(
  Object.entries({
    usage: describeUsagePage("usage", "Usage", true),
    data: { label: "Data", hasScopes: true, permission: "memory-store:browse", render: renderDataPage },
    "store-usage": describeUsagePage("store-usage", "Data store usage", false),
    stores: { label: "Data stores", permission: "memory-store:browse", render: renderStoresPage },
    messaging: describeUsagePage("messaging", "Messaging", true),
    costs: { label: "Costs", permission: "universe:read", render: renderCostsPage },
    cluster: { label: "Cluster", permission: "admin", isClusterWide: true, render: renderClusterPage },
  }),
);

const formatUniverse = (u) => u.label || `Universe ${u.id}`;

export async function startShell(signal) {
  let access, knownIds, signedInAtMs;
  const isPermitted = (permission) => access.admin || access.permissions.includes(permission);
  const findUniverse = (route) => access.universes.find((u) => u.id === route.universe);
  const getPageName = (route) => route.page ?? [...pages].find(([, page]) => isPermitted(page.permission))?.[0] ?? "usage";

  function updateHeader() {
    const route = readRoute();
    const page = pages.get(getPageName(route));
    const tabs = [...pages].filter(([, { permission }]) => isPermitted(permission));
    patchChildren(
      $("#tabs"),
      tabs.map(([name, { label }]) => renderChoice("button", label, { page: name }, (r) => getPageName(r) === name)),
    );
    patchChildren(
      $("#scope"),
      ["LIVE", "TEST"].map((scope) => renderChoice("button", scope, { ...noSelection, scope }, (r) => (r.scope ?? "LIVE") === scope)),
    );
    patchChildren($("#universe"), renderUniverseOptions(access.universes, findUniverse(route)));
    // Setting it would disturb an open menu.
    const selectedId = findUniverse(route)?.id ?? "";
    if ($("#universe").value !== selectedId) $("#universe").value = selectedId;
    $("#universe").hidden = page?.isClusterWide || access.universes.length === 0;
    $("#scope").hidden = !page?.hasScopes || !findUniverse(route);
    if ($("#arrival").dataset.universe === route.universe) $("#arrival").hidden = true;
  }

  function identifyPage(route) {
    const [name, universe] = [getPageName(route), findUniverse(route)];
    return [name, route.universe, route.scope, Boolean(universe), !pages.get(name)?.hasHistory && universe?.deleted];
  }

  function renderPage(view, route) {
    const [page, universe] = [pages.get(getPageName(route)), findUniverse(route)];
    const scope = (page?.hasScopes && route.scope) || "LIVE";
    const problem = findProblem(page, universe, route, scope);
    return problem ? renderEmptyState(problem) : page.render({ ...view, universe, space: { universe: universe?.id, scope } });
  }

  function findProblem(page, universe, route, scope) {
    if (!page) return `There is no page “${route.page}”.`;
    if (!isPermitted(page.permission))
      return page.isClusterWide ? "This page needs an admin key." : `This key lacks the permission ${page.permission}.`;
    if (page.isClusterWide) return;
    if (!universe && route.universe)
      return `Universe ${route.universe} does not exist${access.admin ? "" : ", or this key does not cover it"}.`;
    if (!universe) return access.admin ? "There is no universe yet. Run “playshard universe create 1”." : "This key covers no universe.";
    if (universe.deleted && !page.hasHistory) return "This universe has been deleted. Only its charts are left.";
    if (scope !== "LIVE" && scope !== "TEST") return `The scope must be LIVE or TEST, not “${scope}”.`;
  }

  // Puts the default universe in the address, so that the page does not change when the list does.
  function chooseDefaultUniverse() {
    const universe = access.universes.find((u) => !u.deleted) ?? access.universes[0];
    if (universe && !readRoute().universe) redirect({ universe: universe.id });
  }

  async function refreshAccess() {
    try {
      access = await requestJson("universes", {}, { signal, timeoutMs: pollTimeoutMs });
    } catch (error) {
      if (!signal.aborted) showConnectionError(error, access?.otherNodes ?? []);
      if (!signal.aborted && !access) setChildren($("main"));
      return;
    }
    $("#connection").hidden = true;
    setClusterTime(access.nowMs);
    if (knownIds) {
      const arrival = access.universes.find((u) => !knownIds.has(u.id) && (!u.deleted || u.lastMs > signedInAtMs));
      if (arrival) offerNewUniverse(arrival);
    } else {
      signedInAtMs = access.nowMs;
      chooseDefaultUniverse();
      addEventListener("routechange", chooseDefaultUniverse, { signal });
      addEventListener("routechange", updateHeader, { signal });
      setChildren($("main"), renderSlot({ signal, sessionSignal: signal, isPermitted }, identifyPage, renderPage));
    }
    knownIds = new Set([...(knownIds ?? []), ...access.universes.map((u) => u.id)]);
    dispatchEvent(new Event("routechange"));
  }

  for (const selector of ["#universe", "#scope", "#connection", "#arrival"]) $(selector).hidden = true;
  setChildren($("#tabs"));
  setChildren($("main"), h("p.empty.loading", {}, "Loading…"));
  $("#universe").onchange = ({ target }) => navigate({ ...noSelection, universe: target.value, range: "" }) || updateHeader();
  while (!signal.aborted) {
    if (!document.hidden || !access) await refreshAccess();
    await sleep(pollIntervalMs);
  }
}

function renderUniverseOptions(universes, current) {
  const renderOption = (u) => h("option", { value: u.id }, formatUniverse(u));
  const deleted = universes.filter((u) => u.deleted).sort((a, b) => b.lastMs - a.lastMs);
  return [
    !current && h("option", { value: "", disabled: true }, "Choose a universe"),
    universes.filter((u) => !u.deleted).map(renderOption),
    deleted.length > 0 && h("optgroup", { label: "Finished load tests and deleted universes" }, deleted.map(renderOption)),
  ];
}

// A load test works in a universe of its own, which its user would otherwise have to find in the menu.
function offerNewUniverse(universe) {
  const watch = renderButton("button.link", "Watch it", () =>
    navigate({ ...noSelection, universe: universe.id, page: "", scope: "", range: "" }),
  );
  const banner = setChildren($("#arrival"), h("span", {}, `New: ${formatUniverse(universe)}.`), watch);
  banner.dataset.universe = universe.id;
  banner.hidden = false;
}

function showConnectionError(error, otherNodes) {
  const renderLink = (node) => {
    const href = `${location.protocol}//${node.http}/${location.hash}`;
    // Each node is another origin, with its own storage. The key is added on a click, so a copied link has none.
    const onclick = (event) => {
      event.preventDefault();
      location.assign(`${href.split("#")[0]}#${new URLSearchParams({ ...readRoute(), key: apiKey.get() })}`);
    };
    return h("a", { href, onclick }, node.name);
  };
  const links = otherNodes.length > 0 && h("span.links", {}, "Open another node:", otherNodes.map(renderLink));
  patchChildren($("#connection"), h("span", {}, error.message, " Retrying…"), links);
  $("#connection").hidden = false;
}
