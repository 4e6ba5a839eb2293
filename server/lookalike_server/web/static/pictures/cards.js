// One picture among the results, with what can be done with it.

import { element, iconButton } from "../dom.js";
import { current, go, hasExample, isRanked, link, without } from "../state.js";
import { nameOf } from "../text.js";
import { frame } from "./frames.js";
import { allowRegions, searchingByPicture } from "./regions.js";
import { ORIGINAL, aspectOf, focusOf, preview } from "./views.js";

const HEIGHT = 260;
const TALL_HEIGHT = 400;

/** The shape of a card, which stays usable however narrow or wide its picture is. */
export const cardAspect = (aspect) => Math.min(Math.max(aspect, 0.5), 4);

export function linkToLookalikes(id, attributes, ...children) {
  const all = { "aria-label": `Search by ${nameOf(id)}`, draggable: "false", ...attributes };
  return link(searchingByPicture(id), "a", all, ...children);
}

function mark(id, list, other) {
  const state = current();
  go({ [list]: [...state[list], id], [other]: without(state[other], id), tab: "pictures" });
}

function usualCaption({ id, distance, line, photo }) {
  const figure = isRanked(current()) && element("span.distance", { title: "Distance" }, distance?.toFixed(3));
  const other = photo && link({ details: photo }, "a.link", { tabindex: -1 }, "Matched by another photo");
  return [
    element("div.caption", {}, element("bdi", { title: id }, nameOf(id)), figure),
    line && element("div.caption.line", {}, element("bdi", { title: line.text }, line.text)),
    other && element("div.caption", {}, other),
  ];
}

/**
 * `item` is a Hit, whose match is outlined, or a Record with a `box` and `differences` to outline.
 * `marks` offers "more like" and "less like".
 */
export function card(item, { view = ORIGINAL, caption = usualCaption(item), box, differences, marks = true }, signal) {
  const { id } = item;
  const height = view.show === "relations" ? TALL_HEIGHT : HEIGHT;
  const outline = box ? { box, differences, whole: item } : { match: focusOf(item), whole: item };
  const picture = frame(async () => ({ ...(await preview(item, view, height, signal)), outline }), signal);
  const mayReject = hasExample(current()) && !current().like.includes(id);
  const action = (key, ...button) => iconButton(...button, { "aria-keyshortcuts": key, tabindex: -1 });
  return element(
    "li.card",
    { "data-id": id, style: { "--aspect": cardAspect(aspectOf(item, view)) } },
    linkToLookalikes(id, { tabindex: -1 }, view.show === "crop" ? picture : allowRegions(picture, item)),
    element(
      "div.actions",
      {},
      marks && action("+", "plus", "More like this", () => mark(id, "like", "unlike")),
      marks && mayReject && action("-", "minus", "Less like this", () => mark(id, "unlike", "like")),
      action("i", "info", "Details", () => go({ details: id })),
    ),
    caption,
  );
}
