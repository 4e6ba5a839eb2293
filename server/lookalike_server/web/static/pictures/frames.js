// Frames: elements that load their picture once they near the screen, and again after a passing failure.

import { mayPass, reasonOf } from "../api.js";
import { element, icon, styleOver } from "../dom.js";

const AT_ONCE = 5; // Browsers open six connections: one stays free for the next search.
const RETRY_MS = 2000;

const jobs = new WeakMap();
const near = new Set();
let running = 0;

export function urlOf(blob, signal) {
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => setTimeout(() => URL.revokeObjectURL(url), 10_000));
  return url;
}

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

/** An element of exactly the picture's shape, so that boxes can be placed on it. `part` is what a crop shows. */
function fitted({ blob, alt = "", outline, part }, signal) {
  const image = element("img", { src: urlOf(blob, signal), alt, draggable: "false" });
  const { box, match, differences = [], whole } = outline || {};
  const over = (kind, one) => one && element(`span.${kind}`, { style: styleOver(one, part ?? whole) });
  const boxes = [over("outline", box), over("match", match), ...differences.map((one) => over("difference", one))];
  const holder = element("span.fitted", {}, image, boxes);
  return new Promise((resolve, reject) => {
    image.onerror = () => reject(new Error("This browser can't show the picture."));
    image.onload = () => {
      holder.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
      resolve(holder);
    };
  });
}

async function fill(holder, load, signal) {
  try {
    const drawn = await load(signal);
    const parts = [drawn.blob && (await fitted(drawn, signal)), drawn.note && element("span.note", {}, drawn.note)];
    holder.replaceChildren(...parts.filter(Boolean));
    holder.classList.toggle("faded", Boolean(drawn.faded));
    holder.dataset.state = "loaded";
  } catch (error) {
    if (signal.aborted) return;
    holder.replaceChildren(element("span.problem", { title: error.message }, icon("warning"), reasonOf(error)));
    holder.dataset.state = "failed";
    if (mayPass(error)) setTimeout(() => signal.aborted || watcher.observe(holder), RETRY_MS);
  }
}

/** An element that shows what `load(signal)` gives: a preview, perhaps with an `outline: {box, match, differences, whole}`. */
export function frame(load, signal) {
  const holder = element("span.frame", { "data-state": "waiting" });
  jobs.set(holder, [load, signal]);
  watcher.observe(holder);
  signal.addEventListener("abort", () => forget(holder));
  return holder;
}
