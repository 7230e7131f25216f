// The player's coins and items, and their guild's chest.
import { sendAction } from "./api.js";
import { getElement, setText, updateRows } from "./dom.js";

export function renderInventory({ coins, items, guild, stakes = [] }, chest, onChestChange) {
  const staked = stakes.reduce((sum, stake) => sum + (stake.coins ?? 0), 0);
  setText(getElement("purse"), `${coins} coins${staked ? `, and ${staked} at stake` : ""}`);
  setText(getElement("guild"), `Guild ${guild}'s chest`);
  const rows = Object.entries(items).map(([item, ownCount]) => {
    const chestCount = chest?.[item] ?? 0;
    const buttons = [
      { label: "Give", disabled: !ownCount, onClick: () => sendAction({ do: "give", item }).then(onChestChange) },
      { label: "Take", disabled: !chestCount, onClick: () => sendAction({ do: "take", item }).then(onChestChange) },
      { label: "Sell", disabled: !ownCount, onClick: () => sendAction({ do: "sell", item }) },
    ];
    return { key: item, cells: [item, ownCount, chestCount, buttons] };
  });
  updateRows(getElement("items"), rows);
}
