// The section "Duplicates": the groups of copies within the filter. It deletes nothing.

import { stream } from "./api.js";
import { card } from "./cards.js";
import { counted, element, fileSize, notice, showMore } from "./dom.js";
import { urlOf } from "./pictures.js";
import { filterOf } from "./results.js";

const GROUPS_AT_ONCE = 12;
const COPIES_AT_ONCE = 23;

const bytesOf = (record) => record.metadata.bytes?.number ?? 0;

/** A list with the first of its items, and what adds the others. */
function growing(list, items, step, make, signal) {
  function add() {
    const shown = list.childElementCount;
    list.append(...items.slice(shown, shown + step).map(make));
    return list.childElementCount < items.length;
  }
  return add() ? [list, showMore(add, signal)] : [list];
}

function copyCard({ record, exact, keep }, signal) {
  const caption = element(
    "div.facts",
    {},
    element(keep ? "span.badge.keep" : "span.badge", {}, keep ? "Best" : exact ? "Exact copy" : "Near copy"),
    element("span", {}, `${record.width} × ${record.height}, ${fileSize(bytesOf(record))}`),
    element("bdi", {}, record.id),
  );
  return card(record, { caption }, signal);
}

function groupOf({ keep, copies }, signal) {
  const members = [{ record: keep, keep: true }, ...copies];
  const cards = growing(element("ul"), members, COPIES_AT_ONCE + 1, (one) => copyCard(one, signal), signal);
  return element("section.group", { "aria-label": `Copies of ${keep.id}` }, cards);
}

export async function render(state, _, signal) {
  const title = "Duplicates";
  const groups = [];
  for await (const group of stream("Duplicates", { filter: filterOf(state) }, signal)) groups.push(group);
  if (!groups.length) {
    const among = state.where ? "that pass the filter" : "in the collection";
    return { title, content: [notice("No duplicates", `No two pictures ${among} are copies of each other.`)] };
  }
  const copies = groups.flatMap((group) => group.copies.map(({ record }) => record));
  const spare = fileSize(copies.reduce((sum, record) => sum + bytesOf(record), 0));
  const lines = groups.map(({ keep, copies }) => {
    return `${JSON.stringify({ keep: keep.id, copies: copies.map(({ record }) => record.id) })}\n`;
  });
  const tools = element(
    "div.tools",
    {},
    element("a.button", { href: urlOf(new Blob(lines), signal), download: "duplicates.jsonl" }, "Download the list"),
    element("span.help", {}, "Only the filter narrows these groups. Nothing is deleted here."),
  );
  return {
    title,
    summary: `${counted(groups.length, "group")}, ${spare} in copies`,
    content: [tools, ...growing(element("div.groups"), groups, GROUPS_AT_ONCE, (one) => groupOf(one, signal), signal)],
  };
}
