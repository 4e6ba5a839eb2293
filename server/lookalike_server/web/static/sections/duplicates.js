// The section "Duplicates": the groups of copies within the filter. It deletes nothing.

import { stream } from "../api.js";
import { element, notice, showMore } from "../dom.js";
import { card } from "../pictures/cards.js";
import { download } from "../pictures/files.js";
import { filterOf } from "../results.js";
import { counted, fileSize } from "../text.js";
import { badge, bytesOf, compareLink, factsOf, uncheckedList } from "./facts.js";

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

const HOW = { metadata: "other metadata", profile: "one has lost its colour profile" };

function findingOf({ exact, how, has }) {
  if (has.length) return { verdict: ["Keep too", "good"], remark: `it has what the best lacks: ${has.join(", ")}` };
  if (exact) return { verdict: ["Exact copy"], remark: "the same bytes" };
  return { verdict: ["Near copy"], remark: how.map((word) => HOW[word] ?? word).join(", ") };
}

const bestOf = (reason) => ({ verdict: ["Best", "good"], remark: `kept because ${reason}` });

/** For the comparison of a copy with the best of its group: which to keep, and what was found of each. */
function findingsIn(groups, id, beside) {
  const group = groups.find(({ keep }) => keep.id === beside);
  const copy = group && [...group.alsoKeep, ...group.copies].find(({ record }) => record.id === id);
  const title = copy?.has.length ? "Keep both" : "Keep the one on the left";
  return copy && { title, found: [bestOf(group.reason), findingOf(copy)] };
}

function groupOf({ keep, copies, alsoKeep, reason }, signal) {
  const best = bestOf(reason);
  function copyCard(copy) {
    const found = findingOf(copy);
    const verdict = [badge(...found.verdict), compareLink(copy.record.id, keep.id)];
    return card(copy.record, { caption: factsOf(copy.record, verdict, found.remark) }, signal);
  }
  const caption = factsOf(keep, [badge(...best.verdict)], best.remark);
  const list = element("ul", {}, card(keep, { caption }, signal));
  const more = fill(list, [...alsoKeep, ...copies], COPIES_AT_ONCE, copyCard);
  return element("section.group", { "aria-label": `Copies of ${keep.id}` }, list, more && showMore(more, signal));
}

function listOf(groups) {
  const ids = (copies) => copies.map(({ record }) => record.id);
  const line = (one) => JSON.stringify({ keep: one.keep.id, copies: ids(one.copies), also_keep: ids(one.alsoKeep) });
  return new Blob(groups.map((group) => `${line(group)}\n`));
}

export async function render(state, _, signal) {
  const groups = [];
  for await (const group of stream("Duplicates", { filter: filterOf(state) }, signal)) groups.push(group);
  const unchecked = groups.at(-1)?.unchecked.length ? uncheckedList(groups.pop()) : [];
  if (!groups.length && unchecked.length) {
    const text = "The pictures that could be checked have no copies.";
    return { content: [...unchecked, notice("Not all could be checked", text, undefined, "warning")] };
  }
  if (!groups.length) {
    const among = filterOf(state) ? "that pass the filter" : "in the collection";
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
    content: [tools, ...unchecked, list],
    more: fill(list, groups, GROUPS_AT_ONCE, (one) => groupOf(one, signal)),
    findingsOf: (id, beside) => findingsIn(groups, id, beside),
  };
}
