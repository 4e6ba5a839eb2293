// Views of pictures as files to save.

import { element } from "../dom.js";
import { nameOf } from "../text.js";
import { ORIGINAL, draw, mayBeClear, sizeOf } from "./views.js";

const PNG_COLOR_TYPE = 25; // The offset of that byte, in which 4 is the bit for alpha.
const SUFFIXES = { original: "", heat: "-heat-map", cutout: "-cutout", relations: "-relationships" };

/** PNG where there is transparency to keep, and otherwise JPEG. */
export async function formatFor(picture, view, signal) {
  if (view.show === "cutout") return "png";
  if (!picture.width || !mayBeClear(picture, view)) return "jpeg";
  const { blob } = await draw(picture, ORIGINAL, sizeOf(picture, ORIGINAL, 16), "png", signal);
  return new Uint8Array(await blob.arrayBuffer())[PNG_COLOR_TYPE] & 4 ? "png" : "jpeg";
}

/** A File that is named after the picture. Without `longSide` it has the full size. */
export async function fileOf(picture, view, longSide, signal) {
  const format = await formatFor(picture, view, signal);
  const { blob, note } = await draw(picture, view, sizeOf(picture, view, longSide), format, signal);
  if (!blob) throw new Error(note);
  const stem = nameOf(picture.id)
    .replace(/(?<=.)\.[a-z]\w{1,3}$/i, "")
    .replace(/[\0-\x1f<>:"/\\|?*]|^\./g, "_")
    .slice(0, 120);
  const suffix = SUFFIXES[view.show] ?? `-${view.shape.join("x")}`;
  return new File([blob], `${stem}${suffix}.${format === "png" ? "png" : "jpg"}`);
}

export function download(blob, name = blob.name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
