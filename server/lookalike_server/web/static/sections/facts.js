// The caption of a picture that is compared with another: what tells their files apart.

import { element } from "../dom.js";
import { isUpload } from "../pictures/uploads.js";
import { link } from "../state.js";
import { fileSize, nameOf } from "../text.js";

export const bytesOf = (record) => record.metadata.bytes?.number ?? 0;
export const badge = (text, kind = "plain") => element(`span.badge.${kind}`, {}, text);

/** A link to the dialog that shows two pictures side by side. */
export function compareLink(id, beside) {
  return link({ details: id, beside }, "a.link", { "aria-label": `Compare ${nameOf(id)}` }, "Compare");
}

/** `verdict` is the first line's elements, and `remark` a sentence below them. */
export function factsOf(record, verdict = [], remark = "") {
  const folder = record.metadata.folder?.text;
  const name = folder || isUpload(record.id) ? nameOf(record.id) : record.id;
  return element(
    "div.facts",
    {},
    verdict.length > 0 && element("p.verdict", {}, verdict),
    remark && element("p", {}, remark[0].toUpperCase() + remark.slice(1)),
    element("p", {}, element("bdi.name", {}, name)),
    folder && element("p.help", {}, element("bdi", {}, folder)),
    element("p.help", {}, `${record.width} × ${record.height}, ${fileSize(bytesOf(record))}`),
  );
}
