// The section "Duplicates": the groups of copies within the filter. It deletes nothing.

import { stream } from "../api.js";
import { element, notice, showMore } from "../dom.js";
import { card } from "../pictures/cards.js";
import { download } from "../pictures/files.js";
import { filterOf } from "../results.js";
import { counted, fileSize } from "../text.js";
import { badge, bytesOf, compareLink, factsOf } from "./facts.js";

const GROUPS_AT_ONCE = 12;
const COPIES_AT_ONCE = 23;

/** Add the first of some items to a list. If others are left, gives a function that adds the next. */
function fill(list, items, step, make) {
  let shown = 0;
  function more() {
    list.append(...items.slice(shown, (shown += step)).map(make));
    return shown < items.length;
  }
  return more() && more;
}

function groupOf({ keep, copies, reason }, signal) {
  function copyCard({ record, exact, how }) {
    const verdict = [badge(exact ? "Exact copy" : "Near copy"), compareLink(record.id, keep.id)];
    const differences = how.map((word) => (word === "metadata" ? "other metadata" : word)).join(", ");
    return card(record, { caption: factsOf(record, verdict, exact ? "the same bytes" : differences) }, signal);
  }
  const caption = factsOf(keep, [badge("Best", "good")], reason && `kept because ${reason}`);
  const list = element("ul", {}, card(keep, { caption }, signal));
  const more = fill(list, copies, COPIES_AT_ONCE, copyCard);
  return element("section.group", { "aria-label": `Copies of ${keep.id}` }, list, more && showMore(more, signal));
}

function listOf(groups) {
  const line = ({ keep, copies }) => JSON.stringify({ keep: keep.id, copies: copies.map(({ record }) => record.id) });
  return new Blob(groups.map((group) => `${line(group)}\n`));
}

export async function render(state, _, signal) {
  const groups = [];
  for await (const group of stream("Duplicates", { filter: filterOf(state) }, signal)) groups.push(group);
  if (!groups.length) {
    const among = state.where ? "that pass the filter" : "in the collection";
    return { content: [notice("No duplicates", `No two pictures ${among} are copies of each other.`)] };
  }
  const spare = groups.flatMap(({ copies }) => copies).reduce((sum, { record }) => sum + bytesOf(record), 0);
  const tools = element(
    "div.tools",
    {},
    element("button", { onclick: () => download(listOf(groups), "duplicates.jsonl") }, "Download the list"),
    element("span.help", {}, "Only the filter narrows these groups. Nothing is deleted here."),
  );
  const list = element("div.groups");
  return {
    summary: `${counted(groups.length, "group")}, ${fileSize(spare)} in copies`,
    content: [tools, list],
    more: fill(list, groups, GROUPS_AT_ONCE, (one) => groupOf(one, signal)),
  };
}
