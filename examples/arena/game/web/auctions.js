// The open auctions.
import { sendAction } from "./api.js";
import { formatSecondsLeft, getElement, updateRows } from "./dom.js";
import { showNotice } from "./notice.js";

const bidStep = 5;
let outbidIds = new Set();

export function renderAuctions(auctions, playerName) {
  const outbidAuctions = auctions.filter((deal) => deal.outbid);
  for (const { id, auction } of outbidAuctions) {
    if (!outbidIds.has(id)) showNotice(`${auction.best.player} has outbid you on ${auction.seller}'s ${auction.item}.`);
  }
  outbidIds = new Set(outbidAuctions.map((deal) => deal.id));

  const rows = auctions.map(({ id, ends, outbid, auction: { item, seller, best } }) => {
    const coins = (best?.coins ?? 0) + bidStep;
    const ownLabel = seller === playerName ? "Yours" : best?.player === playerName ? "Leading" : undefined;
    const bid = {
      label: ownLabel ?? `Bid ${coins}`,
      disabled: Boolean(ownLabel),
      onClick: () => sendAction({ do: "bid", deal: id, coins }),
    };
    const bestBid = best ? `${outbid ? "Outbid: " : ""}${best.coins} by ${best.player}` : "none";
    return { key: id, className: outbid ? "outbid" : ownLabel && "own", cells: [item, seller, bestBid, formatSecondsLeft(ends), [bid]] };
  });
  updateRows(getElement("auctions"), rows);
  getElement("no-auctions").hidden = getElement("auctions").rows.length > 0;
}
