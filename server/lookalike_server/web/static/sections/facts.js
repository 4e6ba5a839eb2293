// The caption of a picture that is compared with another: what tells their files apart.

import { element } from "../dom.js";
import { isUpload } from "../pictures/uploads.js";
import { link } from "../state.js";
import { capitalised, fileSize, nameOf } from "../text.js";

export const bytesOf = (record) => record.metadata.bytes?.number ?? 0;
export const badge = (text, kind = "plain") => element(`span.badge.${kind}`, {}, text);

/** A link to the dialog that shows two pictures side by side, with `beside` on the left. */
export function compareLink(id, beside) {
  const attributes = { "aria-label": `Compare ${nameOf(id)}`, tabindex: -1 };
  return link({ details: id, beside }, "a.link", attributes, "Compare");
}

/** Says why a reply's `unchecked` pictures could not be checked, and lists them. Nothing if there are none. */
export function uncheckedList({ unchecked, notices }) {
  if (!unchecked.length) return [];
  const list = element(
    "ul",
    {},
    unchecked.map((id) => element("li", {}, element("bdi", {}, id))),
  );
  return [element("details.unchecked", {}, element("summary", {}, notices.at(-1)), list)];
}

/** `verdict` is the first line's elements, and `remark` a sentence below them. */
export function factsOf(record, verdict = [], remark = "") {
  const folder = record.metadata.folder?.text;
  const name = folder || isUpload(record.id) ? nameOf(record.id) : record.id;
  return element(
    "div.facts",
    {},
    verdict.length > 0 && element("p.verdict", {}, verdict),
    remark && element("p", {}, capitalised(remark)),
    element("p", {}, element("bdi.name", {}, name)),
    folder && element("p.help", {}, element("bdi", {}, folder)),
    element("p.help", {}, `${record.width} × ${record.height}, ${fileSize(bytesOf(record))}`),
  );
}
