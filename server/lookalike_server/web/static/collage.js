// The section "Collage": the first results on one canvas, whose tiles are links.

import { blobOf, call } from "./api.js";
import { linkToLookalikes } from "./cards.js";
import { $, counted, element, nameOf } from "./dom.js";
import { urlOf } from "./pictures.js";
import { pairIn } from "./state.js";

const MOST_TILES = 1000;

/** Rows keep the order that they are given, so for them a seed must change that order. */
function shuffled(items, seed) {
  const order = [...items];
  for (let last = order.length - 1; last > 0; last--) {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    const other = Math.floor((seed / 2 ** 32) * (last + 1));
    [order[last], order[other]] = [order[other], order[last]];
  }
  return order;
}

function weightOf(item, rank, layout, ranked) {
  const room = ranked && layout !== "rows" ? rank ** -0.7 : 1;
  return layout === "scatter" ? room / (item.width * item.height) : room; // There it scales the picture's own area.
}

export async function render(state, results, signal) {
  const { layout, seed } = state;
  const [width, height] = pairIn(state.size, "Write the size in pixels, such as 1920x1080.").map(Math.round);
  const count = Number(state.tiles);
  if (!(count >= 1 && count <= MOST_TILES)) throw new Error(`A collage has 1 to ${counted(MOST_TILES, "tile")}.`);
  await results.atLeast(count, signal);
  let items = results.items.slice(0, count);
  if (!items.length) return { title: "Collage", content: [results.emptyNotice()] };
  if (layout === "rows" && Number(seed)) items = shuffled(items, Number(seed));

  const gap = Math.ceil(Math.min(width, height) / 40 / Math.sqrt(items.length));
  const wish = {
    sources: items.map(({ id }) => ({ id })),
    weights: items.map((item, place) => weightOf(item, place + 1, layout, results.ranked)),
    options: { width, height, gap, margin: gap, seed, layout: `LAYOUT_${layout.toUpperCase()}`, format: "FORMAT_JPEG" },
  };
  const { image, tiles } = await call("Collage", wish, signal);
  const url = ($("#download").href = urlOf(blobOf(image), signal));
  const links = tiles.map(({ id, box, error }) => {
    const share = (length, whole) => `${(100 * length) / whole}%`;
    const across = { left: share(box.x, width), width: share(box.width, width) };
    const style = { ...across, top: share(box.y, height), height: share(box.height, height) };
    const problem = error && element("span.problem", {}, error.message);
    return element("a", { ...linkToLookalikes(id), title: nameOf(id), style }, problem);
  });
  const picture = element("img", { src: url, alt: `A collage of ${counted(tiles.length, "picture")}` });
  return {
    title: "Collage",
    summary: `${counted(tiles.length, "picture")}, ${width} × ${height}`,
    content: [element("div.collage", { style: { "--aspect": width / height } }, picture, links)],
  };
}
