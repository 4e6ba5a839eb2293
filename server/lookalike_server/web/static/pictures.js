// Each way of showing a stored picture, and frames that load theirs only when they near the screen.

import { blobOf, call, request, thumbnailUrl } from "./api.js";
import { element } from "./dom.js";

const AT_ONCE = 5; // Browsers open six connections: one stays free for the next search.
const LONGEST = 2048;
const DENSITY = Math.min(Math.ceil(devicePixelRatio), 2);

/** The pixels to ask for, to show a shape about `height` CSS pixels tall. */
export function sizeFor(aspect, height) {
  const tall = Math.min(height * DENSITY, LONGEST, LONGEST / aspect);
  return [tall * aspect, tall];
}

export async function thumbnail(id, size, signal) {
  return { blob: await (await request(thumbnailUrl(id, ...size), { signal })).blob() };
}

const longSide = (size) => Math.round(Math.max(...size));

/** By the state's `show`. Each gives a `blob`, and perhaps a `note` on it. */
export const VIEWS = {
  original: thumbnail,
  crop: thumbnail,
  async heat(id, size, signal) {
    const wish = { source: { id }, overlay: true, format: "FORMAT_JPEG", longSide: longSide(size) };
    return { blob: blobOf((await call("Saliency", wish, signal)).image) };
  },
  async cutout(id, size, signal) {
    const options = { outputs: ["OUTPUT_CUTOUT"], format: "FORMAT_WEBP", longSide: longSide(size) };
    const mask = await call("Mask", { source: { id }, options }, signal);
    if (mask.found) return { blob: blobOf(mask.images[0]) };
    return { ...(await thumbnail(id, size, signal)), note: "Nobody here", faded: true };
  },
  async relations(id, size, signal) {
    const options = { k: 3, format: "FORMAT_JPEG", longSide: longSide(size) };
    const { image, relations } = await call("Relations", { source: { id }, options }, signal);
    const told = relations.map((one) => `${one.subject.label} ${one.predicate} ${one.object.label}`);
    return { blob: blobOf(image), note: !told.length && "No relationships", alt: told.join(", ") };
  },
};

export function urlOf(blob, signal) {
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => setTimeout(() => URL.revokeObjectURL(url), 10_000));
  return url;
}

const jobs = new WeakMap();
const near = new Set();
let running = 0;

const watcher = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) near[isIntersecting ? "add" : "delete"](target);
    loadNext();
  },
  { rootMargin: "300px" },
);

function forget(holder) {
  near.delete(holder);
  watcher.unobserve(holder);
}

function loadNext() {
  for (const holder of near) {
    if (running === AT_ONCE) return;
    forget(holder);
    running++;
    fill(holder, ...jobs.get(holder)).finally(() => {
      running--;
      loadNext();
    });
  }
}

async function fill(holder, load, signal) {
  try {
    const { blob, note, faded, alt = "" } = await load(signal);
    holder.classList.toggle("faded", Boolean(faded));
    holder.append(element("img", { src: urlOf(blob, signal), alt, draggable: "false" }));
    if (note) holder.append(element("span.note", {}, note));
    holder.dataset.state = "loaded";
  } catch (error) {
    if (signal.aborted) return;
    holder.append(element("span.problem", { title: error.message }, error.message));
    holder.dataset.state = "failed";
  }
}

/** An element that shows what `load(signal)` gives. */
export function frame(load, signal) {
  const holder = element("span.frame", { "data-state": "waiting" });
  jobs.set(holder, [load, signal]);
  watcher.observe(holder);
  signal.addEventListener("abort", () => forget(holder));
  return holder;
}
