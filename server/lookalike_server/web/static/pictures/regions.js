// Dragging a box on a picture, to search by that part of it.

import { element, styleOver } from "../dom.js";
import { go, searchingBy } from "../state.js";
import { boxText } from "../text.js";
import { isUpload } from "./uploads.js";

const LEAST_DRAG = 12; // CSS pixels each way. Less is an unsteady click.

/** The changes that start a search by a picture, or by a box on it. */
export function searchingByPicture(id, box) {
  const region = box ? boxText(box) : "";
  return searchingBy({ [isUpload(id) ? "sent" : "like"]: [id], region });
}

/** The box between two pointer events, in the pixels of the picture that `shown` holds. */
function boxBetween(start, end, shown, picture) {
  const bounds = shown.getBoundingClientRect();
  function span(axis, side) {
    const share = (event) => Math.min(Math.max((event[axis] - bounds[axis]) / bounds[side], 0), 1);
    const [from, to] = [share(start), share(end)].map((one) => Math.round(one * picture[side]));
    return [Math.min(from, to), Math.abs(to - from)];
  }
  const [[x, width], [y, height]] = [span("x", "width"), span("y", "height")];
  return { x, y, width, height };
}

/** For a frame that shows the whole picture. Where a finger scrolls the page, the browser cancels the drag. */
export function allowRegions(holder, picture) {
  holder.onpointerdown = (start) => {
    const shown = holder.querySelector(".fitted");
    if (!shown || start.button) return;
    const dragging = new AbortController();
    const listen = (type, handler) => addEventListener(type, handler, { signal: dragging.signal });
    const outline = element("span.outline");
    let box = null;
    const stop = () => (dragging.abort(), outline.remove());
    holder.onclick = null;
    listen("pointercancel", stop);
    listen("pointermove", (now) => {
      if (!box && Math.min(Math.abs(now.x - start.x), Math.abs(now.y - start.y)) < LEAST_DRAG) return;
      if (!box) holder.setPointerCapture(start.pointerId);
      box = boxBetween(start, now, shown, picture);
      Object.assign(outline.style, styleOver(box, picture));
      shown.append(outline);
    });
    listen("pointerup", () => {
      stop();
      if (!box) return;
      holder.onclick = (click) => (click.preventDefault(), click.stopPropagation()); // The drag is no click.
      if (box.width && box.height) go(searchingByPicture(picture.id, box));
    });
  };
  return holder;
}
