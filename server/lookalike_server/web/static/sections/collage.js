// The section "Collage": the first results on one canvas, whose tiles are links.

import { NOT_FOUND, blobOf, call, errorOf, reasonOf } from "../api.js";
import { offerCollection } from "../controls/collections.js";
import { element, iconButton, notice, styleOver } from "../dom.js";
import { linkToLookalikes } from "../pictures/cards.js";
import { download } from "../pictures/files.js";
import { urlOf } from "../pictures/frames.js";
import { focusOf } from "../pictures/views.js";
import { FieldError, current, go, isRanked, link, pairIn } from "../state.js";
import { counted, nameOf } from "../text.js";

const MOST_TILES = 1000;
const MOST_REFILLS = 3; // Past these, missing pictures are left out and no later hits take their places.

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

function settingsOf(state) {
  const [width, height] = pairIn(state, "size", "Write the size in pixels, such as 1920x1080.").map(Math.round);
  const count = Number(state.tiles);
  if (!Number.isInteger(count) || count < 1 || count > MOST_TILES) {
    throw new FieldError("tiles", `A collage has 1 to ${counted(MOST_TILES, "tile")}.`);
  }
  return { ...state, width, height, count };
}

function arrange(items, { width, height, layout, seed }, byRank, signal) {
  const ordered = layout === "rows" && Number(seed) ? shuffled(items, Number(seed)) : items;
  const gap = Math.ceil(Math.min(width, height) / 40 / Math.sqrt(items.length));
  const options = {
    width,
    height,
    gap,
    margin: gap,
    seed,
    layout: `LAYOUT_${layout.toUpperCase()}`,
    format: "FORMAT_JPEG",
  };
  return call(
    "Collage",
    { sources: ordered.map((item) => ({ id: item.id, focus: focusOf(item) })), byRank, options },
    signal,
  );
}

/** A collage without holes, or null if no picture is left. `missing` gets the reason for each that is left out. */
async function wholeCollage(settings, results, missing, signal) {
  const isUsable = ({ id, width }) => width && !missing.has(id) && !settings.omit.includes(id);
  let { count } = settings;
  for (let round = 1; ; round++) {
    await results.atLeast(count + missing.size + settings.omit.length, signal);
    const items = results.items.filter(isUsable).slice(0, count);
    if (!items.length) return null;
    const collage = await arrange(items, settings, isRanked(results.state), signal);
    const holes = collage.tiles.filter(({ error }) => error);
    if (!holes.length) return collage;
    for (const { id, error } of holes) missing.set(id, reasonOf(errorOf(error)));
    if (round >= MOST_REFILLS) count = items.length - holes.length;
  }
}

function tile({ id, box }, collage) {
  const leaveOut = () => go({ omit: [...current().omit, id] });
  return element(
    "div.tile",
    { "data-id": id, style: styleOver(box, collage) },
    linkToLookalikes(id, { title: nameOf(id) }),
    iconButton("close", `Leave out ${nameOf(id)}`, leaveOut),
  );
}

function leftOut(missing, omit) {
  const lines = [...missing].map(([id, reason]) => `Left out ${nameOf(id)}. ${reason}`);
  const restore = omit.length > 0 && link({ omit: [] }, "a.link", {}, `Put back ${counted(omit.length, "picture")}`);
  return element(
    "div.remarks",
    {},
    lines.map((line) => element("p", {}, line)),
    restore,
  );
}

export async function render(state, results, signal) {
  const [settings, missing] = [settingsOf(state), new Map()];
  await offerCollection();
  const make = () => wholeCollage(settings, results, missing, signal);
  const collage = await make().catch((error) => {
    if (error.code !== NOT_FOUND) throw error;
    results.forget(); // A hit has left the index since the search.
    return make();
  });
  const remarks = leftOut(missing, state.omit);
  if (!results.items.length) return { content: [results.emptyNotice()] };
  if (!collage)
    return { content: [notice("Nothing to lay out", "None of these results has a picture to show."), remarks] };

  const { width, height, tiles } = collage;
  const blob = blobOf(collage.image);
  const picture = element("img", { src: urlOf(blob, signal), alt: `A collage of ${counted(tiles.length, "picture")}` });
  const canvas = element(
    "div.collage",
    { style: { "--aspect": width / height } },
    picture,
    tiles.map((one) => tile(one, collage)),
  );
  return {
    summary: `${counted(tiles.length, "picture")}, ${width} × ${height}`,
    content: [remarks, canvas],
    save: () => download(blob, "collage.jpg"),
  };
}
