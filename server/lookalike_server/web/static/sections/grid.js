// The section "Pictures": justified rows that grow as they are scrolled.

import { call } from "../api.js";
import { offerCollection } from "../controls/collections.js";
import { element } from "../dom.js";
import { card, cardAspect } from "../pictures/cards.js";
import { viewOf } from "../pictures/views.js";
import { PAGE, filterOf } from "../results.js";
import { counted } from "../text.js";

export async function render(state, results, signal) {
  const [features, total] = await Promise.all([
    offerCollection(),
    !results.searching && call("Count", { filter: filterOf(state) }, signal),
    results.atLeast(1, signal),
  ]);
  const view = viewOf(state, features);
  if (!results.items.length) return { content: [results.emptyNotice()] };

  const list = element(`ul.grid.${view.show}`, { style: { "--aspect": cardAspect(view.aspect ?? 1) } });
  async function more() {
    await results.atLeast(list.childElementCount + 1, signal);
    const start = list.childElementCount;
    list.append(...results.items.slice(start, start + PAGE).map((item) => card(item, { view }, signal)));
    return !results.done || list.childElementCount < results.items.length;
  }
  const count = total ? Number(total.count) : results.done && results.items.length;
  async function save() {
    const { offerToSaveAll } = await import("../dialogs/saving.js");
    offerToSaveAll(results, view, count || list.childElementCount, signal);
  }
  const summary = results.ranked ? "Nearest first" : count ? counted(count, "picture") : "";
  return { summary, content: [list], more: (await more()) && more, save };
}
