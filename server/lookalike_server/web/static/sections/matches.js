// The section "Is this a copy?": the stored pictures of which the first example is an edited copy.

import { call } from "../api.js";
import { $, element, notice } from "../dom.js";
import { card } from "../pictures/cards.js";
import { recordOf, sourceOf } from "../pictures/uploads.js";
import { filterOf } from "../results.js";
import { firstExample, link } from "../state.js";
import { counted, nameOf } from "../text.js";
import { badge, compareLink, factsOf } from "./facts.js";

function pairOf(query, { record, score, box, queryBox, mirrored }, signal) {
  const verdict = [badge(`${Math.round(100 * score)}% agreement`, "good"), compareLink(record.id, query.id)];
  const cards = [
    card(query, { caption: factsOf(query, [badge("Your picture")]), box: queryBox, marks: false }, signal),
    card(record, { caption: factsOf(record, verdict, mirrored ? "mirrored" : ""), box }, signal),
  ];
  return element("section.group", { "aria-label": `Match with ${record.id}` }, element("ul", {}, cards));
}

export async function render(state, _, signal) {
  const id = firstExample(state);
  if (!id) {
    const pick = element("button.primary", { onclick: () => $("#file").click() }, "Pick a picture");
    const text =
      "Drop, paste or pick one, to learn whether it is a cropped, captioned or otherwise edited copy of a stored picture.";
    return { content: [notice("Which picture?", text, pick)] };
  }
  const asked = { source: await sourceOf(id), filter: filterOf(state) };
  const [query, { matches }] = await Promise.all([recordOf(id, signal), call("Match", asked, signal)]);
  if (!matches.length) {
    const text = `${nameOf(id)} is a copy of no picture ${state.where ? "that passes the filter" : "in the collection"}.`;
    return {
      content: [notice("No", text, link({ tab: "pictures" }, "a.button", {}, "Show similar pictures"), "search")],
    };
  }
  return {
    summary: `Yes, of ${counted(matches.length, "picture")}`,
    content: [
      element("p.help", {}, "The boxes mark the part that both pictures show."),
      element(
        "div.groups.pairs",
        {},
        matches.map((match) => pairOf(query, match, signal)),
      ),
    ],
  };
}
