// The section "Pictures": justified rows that grow as they are scrolled.

import { call } from "./api.js";
import { card } from "./cards.js";
import { counted, element, showMore } from "./dom.js";
import { VIEWS } from "./pictures.js";
import { filterOf } from "./results.js";
import { pairIn } from "./state.js";

export async function render(state, results, signal) {
  const show = Object.hasOwn(VIEWS, state.show) ? state.show : "original";
  const shape = show === "crop" && pairIn(state.shape, "Write the shape as width:height, such as 16:9.");
  const aspect = shape ? shape[0] / shape[1] : undefined;
  const [total] = await Promise.all([
    !results.searching && call("Count", { filter: filterOf(state) }, signal),
    results.atLeast(1, signal),
  ]);
  const { title } = results;
  if (!results.items.length) return { title, content: [results.emptyNotice()] };

  const cardsOf = (items) => items.map((item) => card(item, { show, aspect }, signal));
  const list = element(`ul.grid.${show}`, { style: { "--aspect": aspect ?? 1 } }, cardsOf(results.items));
  async function add() {
    list.append(...cardsOf(await results.more(signal)));
    return !results.done;
  }
  const count = total ? total.count : results.done && results.items.length;
  const summary = results.ranked ? "Nearest first" : count ? counted(count, "picture") : "";
  return { title, summary, content: results.done ? [list] : [list, showMore(add, signal)] };
}
