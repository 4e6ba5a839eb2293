// Two pictures side by side at full size, scrolled together.

import { element } from "../dom.js";
import { frame } from "../pictures/frames.js";
import { recordOf } from "../pictures/uploads.js";
import { ORIGINAL, draw, sizeOf } from "../pictures/views.js";
import { badge, factsOf } from "../sections/facts.js";

/** As PNG, so that the only compression to be seen is the file's own. */
function paneOf(picture, { differences }, signal) {
  const outline = { differences, whole: picture };
  const size = sizeOf(picture, ORIGINAL);
  const shown = frame(async () => ({ ...(await draw(picture, ORIGINAL, size, "png", signal)), outline }), signal);
  const style = { "--width": `${picture.width}px`, "--height": `${picture.height}px` };
  return element("div.pane", { tabindex: 0, role: "group", "aria-label": picture.id, style }, shown);
}

/** Bring the same share of each picture to the middle of its pane. */
function follow(leader, follower) {
  const middle = (start, view, whole) =>
    ((leader[start] + leader[view] / 2) / leader[whole]) * follower[whole] - follower[view] / 2;
  follower.scrollTo(
    middle("scrollLeft", "clientWidth", "scrollWidth"),
    middle("scrollTop", "clientHeight", "scrollHeight"),
  );
}

export async function renderComparison(state, { rendering }, signal) {
  const pictures = await Promise.all([state.beside, state.details].map((id) => recordOf(id, signal)));
  const { title = "Side by side", found = [{}, {}] } =
    (await rendering).findingsOf?.(state.details, state.beside) ?? {};
  const panes = pictures.map((picture, side) => paneOf(picture, found[side], signal));
  let leader = null; // The pane in use. The other's scrolling is only an echo of it.
  for (const [pane, other] of [panes, panes.toReversed()]) {
    pane.onpointerenter = pane.onfocus = () => (leader = pane);
    pane.onscroll = () => void (leader !== other && follow(pane, other));
  }
  const fit = element("input", { type: "checkbox" });
  const heading = element(
    "div.tools",
    {},
    element("h2", { id: "details-name" }, title),
    element("label.field", {}, fit, "Fit to the window"),
  );
  const facts = found.map(({ verdict, remark }, side) =>
    factsOf(pictures[side], verdict && [badge(...verdict)], remark),
  );
  return [heading, ...panes, ...facts];
}
