// Each way of showing a picture, at any size. A view is `{show, aspect, of}`, and a size `[width, height]`.

import { blobOf, call, request, urlFor } from "../api.js";
import { pairIn } from "../state.js";
import { boxText } from "../text.js";
import { isUpload, sourceOf } from "./uploads.js";

const LONGEST_THUMBNAIL = 4096;
const LONGEST_PREVIEW = 2048;
const DENSITY = Math.min(Math.ceil(devicePixelRatio), 2);

export const ORIGINAL = { show: "original" };

/** The view that the state asks for, among those that a collection's features allow. */
export function viewOf(state, features) {
  const { show } = state;
  if (!Object.hasOwn(DRAWERS, show) || (show === "relations" && !features.has("relations"))) return ORIGINAL;
  if (show !== "crop") return { show, of: state.of === "subject" ? "subject" : "people" };
  const shape = pairIn(state, "shape", "Write the shape as width:height, such as 16:9.");
  return { show, shape, aspect: shape[0] / shape[1] };
}

export const aspectOf = ({ width, height }, view) => view.aspect ?? (width / height || 1);

/** The view's size with a given long side: by default its full size, which only a crop may exceed. */
export function sizeOf(picture, view, longSide) {
  const aspect = aspectOf(picture, view);
  const full = Math.min(picture.height, picture.width / aspect) * Math.max(aspect, 1);
  const long = view.aspect ? longSide || full : Math.min(longSide || full, full);
  return (aspect >= 1 ? [long, long / aspect] : [long * aspect, long]).map((side) => Math.max(1, Math.round(side)));
}

/** What matched in a hit's picture, unless all of it did: a line of text, or a part. Crops and cut-outs keep it. */
export function focusOf({ box, line, photo, width, height }) {
  if (line && !photo) return line.box;
  return box && box.width * box.height < width * height ? box : undefined;
}

/** The thumbnail URL of a view, if it has one. */
export function thumbnailUrl(picture, view, [width, height], format) {
  const [{ id }, focus] = [picture, view.show !== "original" && focusOf(picture)];
  if (isUpload(id) || Math.max(width, height) > LONGEST_THUMBNAIL) return undefined;
  const longSide = width >= height ? { width } : { height };
  const parameters = { original: longSide, crop: { width, height }, cutout: { ...longSide, cutout: view.of } }[
    view.show
  ];
  return parameters && urlFor("thumbnail", { id, ...parameters, format, ...(focus && { focus: boxText(focus) }) });
}

const formatName = (format) => `FORMAT_${format.toUpperCase()}`;

async function drawCrop(picture, view, size, format, signal) {
  const focus = view.show === "crop" ? focusOf(picture) : undefined;
  const url = !focus && thumbnailUrl(picture, view, size, format); // Only the call tells where the crop lies.
  // "no-cache" uses the browser's copy only once the server has seen that the file is unchanged.
  if (url) return { blob: await (await request(url, { cache: "no-cache", signal })).blob() };
  const options = { shapes: [{ size: { width: size[0], height: size[1] } }], format: formatName(format) };
  const { crops } = await call("Crop", { source: { ...(await sourceOf(picture.id)), focus }, options }, signal);
  return { blob: blobOf(crops[0].image), part: crops[0].box };
}

const DRAWERS = {
  original: drawCrop,
  crop: drawCrop,
  async heat({ id }, _, size, format, signal) {
    const asked = {
      source: await sourceOf(id),
      overlay: true,
      format: formatName(format),
      longSide: Math.max(...size),
    };
    return { blob: blobOf((await call("Saliency", asked, signal)).image) };
  },
  async cutout(picture, { of }, size, format, signal) {
    const outputs = ["OUTPUT_CUTOUT"];
    const options = { outputs, of: `OF_${of.toUpperCase()}`, format: formatName(format), longSide: Math.max(...size) };
    const source = { ...(await sourceOf(picture.id)), focus: focusOf(picture) };
    const { found, images } = await call("Mask", { source, options }, signal);
    return found ? { blob: blobOf(images[0]) } : { note: of === "people" ? "Nobody here" : "No subject" };
  },
  async relations({ id }, _, size, format, signal) {
    const options = { k: 3, format: formatName(format), longSide: Math.max(...size) };
    const { image, relations } = await call("Relations", { source: await sourceOf(id), options }, signal);
    const phrases = relations.map((one) => `${one.subject.label} ${one.predicate} ${one.object.label}`);
    return { blob: blobOf(image), note: !phrases.length && "No relationships", alt: phrases.join(", ") };
  },
};

/** Gives a `blob` unless there is nothing to cut out, and perhaps a `note`, an `alt` text and a crop's `part`. */
export async function draw(picture, view, size, format, signal) {
  if (!picture.width) return { note: "No picture" };
  return DRAWERS[view.show](picture, view, size, format, signal);
}

/** Whether a view of a picture can have clear parts, going by its name. */
export function mayBeClear({ id }, { show }) {
  return show === "cutout" || (DRAWERS[show] === drawCrop && !/\.(jpe?g|jfif|dng|cr[23]|nef|arw)$/i.test(id));
}

/** As `draw`, for a screen about `height` CSS pixels tall. With nothing to cut out it gives the picture, `faded`. */
export async function preview(picture, view, height, signal) {
  const wanted = Math.min(height * DENSITY * Math.max(aspectOf(picture, view), 1), LONGEST_PREVIEW);
  const size = sizeOf(picture, view, Math.min(wanted, Math.max(...sizeOf(picture, view))));
  const drawn = await draw(picture, view, size, mayBeClear(picture, view) ? "webp" : "jpeg", signal);
  if (drawn.blob || view.show !== "cutout") return drawn;
  return { ...(await preview(picture, ORIGINAL, height, signal)), note: drawn.note, faded: true };
}
