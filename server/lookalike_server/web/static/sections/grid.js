// The section "Pictures": justified rows that grow as they are scrolled.

import { call } from "../api.js";
import { offerCollection } from "../controls/collections.js";
import { typingHelp } from "../controls/query.js";
import { element } from "../dom.js";
import { offerToSaveAll } from "../dialogs/saving.js";
import { card, cardAspect } from "../pictures/cards.js";
import { viewOf } from "../pictures/views.js";
import { PAGE, filterOf } from "../results.js";
import { isRanked, isSearch } from "../state.js";
import { capitalised, counted } from "../text.js";

/** The search's notices, without those of the filter, which stand beside that. */
async function noticesOf({ state, notices }, signal) {
  const filter = filterOf(state);
  const known = filter && notices.length ? (await call("Count", { filter }, signal)).notices : [];
  const own = notices.filter((text) => !known.includes(text));
  return element(
    "div.remarks",
    {},
    own.map((text) => element("p", {}, capitalised(text))),
  );
}

export async function render(state, results, signal) {
  const [features, total] = await Promise.all([
    offerCollection(),
    !isSearch(state) && call("Count", { filter: filterOf(state) }, signal),
    results.atLeast(1, signal),
  ]);
  const view = viewOf(state, features);
  const remarks = [await noticesOf(results, signal), ...(state.text ? [typingHelp(features)] : [])];
  if (!results.items.length) return { content: [...remarks, results.emptyNotice()] };

  const list = element(`ul.grid.${view.show}`, { style: { "--aspect": cardAspect(view.aspect ?? 1) } });
  async function more() {
    await results.atLeast(list.childElementCount + 1, signal);
    const start = list.childElementCount;
    list.append(...results.items.slice(start, start + PAGE).map((item) => card(item, { view }, signal)));
    return !results.done || list.childElementCount < results.items.length;
  }
  const count = total ? Number(total.count) : results.done && results.items.length;
  const save = () =>
    offerToSaveAll(results, view, results.done ? results.items.length : count || list.childElementCount, signal);
  const hasProducts = total && results.items.length < (results.done ? count : PAGE);
  const size = count ? counted(count, "picture") + (hasProducts ? ", with each product shown once" : "") : "";
  const summary = isRanked(state) ? (state.variety ? "Near, and varied" : "Nearest first") : size;
  return { summary, content: [...remarks, list], more: (await more()) && more, save };
}
