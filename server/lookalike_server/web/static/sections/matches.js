// The section "Is this a copy?": the stored pictures of which the first example is an edited copy.

import { call } from "../api.js";
import { $, element, notice } from "../dom.js";
import { card } from "../pictures/cards.js";
import { recordOf, sourceOf } from "../pictures/uploads.js";
import { filterOf } from "../results.js";
import { firstExample, link } from "../state.js";
import { counted, nameOf } from "../text.js";
import { badge, compareLink, factsOf, uncheckedList } from "./facts.js";

/** What was found of the query, and of the stored picture. */
function findingsIn({ score, mirrored, differences }) {
  const changes = [mirrored && "mirrored", differences.length && `differs in ${counted(differences.length, "place")}`];
  const own = { verdict: ["Your picture"], differences: differences.map((part) => part.queryBox) };
  const found = {
    verdict: [`${Math.round(100 * score)}% agreement`, "good"],
    remark: changes.filter(Boolean).join(", "),
    differences: differences.map((part) => part.box),
  };
  return [own, found];
}

function pairOf(query, match, signal) {
  const [{ record, box, queryBox }, [own, found]] = [match, findingsIn(match)];
  const verdict = [badge(...found.verdict), compareLink(record.id, query.id)];
  const cards = [
    card(query, { ...own, caption: factsOf(query, [badge(...own.verdict)]), box: queryBox, marks: false }, signal),
    card(record, { ...found, caption: factsOf(record, verdict, found.remark), box }, signal),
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
  const [query, reply] = await Promise.all([recordOf(id, signal), call("Match", asked, signal)]);
  const [matches, unchecked] = [reply.matches, uncheckedList(reply)];
  if (!matches.length && unchecked.length) {
    const text = `${nameOf(id)} may be a copy of a picture whose file can't be read.`;
    return { content: [...unchecked, notice("Can't tell", text, undefined, "warning")] };
  }
  if (!matches.length) {
    const text = `${nameOf(id)} is a copy of no picture ${filterOf(state) ? "that passes the filter" : "in the collection"}.`;
    return {
      content: [notice("No", text, link({ tab: "pictures" }, "a.button", {}, "Show similar pictures"), "search")],
    };
  }
  return {
    summary: `Yes, of ${counted(matches.length, "picture")}`,
    content: [
      element("p.help", {}, "White boxes mark the part that both pictures show, and red ones where they differ."),
      ...unchecked,
      element(
        "div.groups.pairs",
        {},
        matches.map((match) => pairOf(query, match, signal)),
      ),
    ],
    findingsOf: (id) => ({ found: matches.filter(({ record }) => record.id === id).map(findingsIn)[0] }),
  };
}
