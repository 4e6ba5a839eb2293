// All that the page shows follows from the URL's fragment, so any view can be bookmarked.

import { element } from "./dom.js";

export const NO_EXAMPLES = {
  like: [],
  unlike: [],
  sent: [], // Ids of the user's own pictures, which only this browser holds.
  region: "", // The part of the first example to search by, in pixels: "x,y,width,height".
};
const NO_QUERY = { ...NO_EXAMPLES, color: [], text: "", omit: [] };
export const NO_SEARCH = {
  ...NO_QUERY,
  weight: [], // Such as "color:0.5".
  where: "", // The filter as it was typed.
  conditions: [], // Those that were chosen among a field's values, such as "price >= 20".
  relation: "",
  variety: "", // From 0 to 1.
  once: "", // A field: one hit for each of its values.
};
const NO_DIALOG = {
  details: "", // The id of the picture that is shown large.
  beside: "", // The id of another to compare it with.
};
const DEFAULTS = {
  collection: "",
  ...NO_SEARCH,
  tab: "pictures",
  show: "original",
  shape: "1:1",
  of: "people",
  layout: "mosaic",
  tiles: "12",
  size: "1920x1080",
  seed: "0",
  ...NO_DIALOG,
};

export function current() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = (name, usual) => (Array.isArray(usual) ? given.getAll(name) : (given.get(name) ?? usual));
  return Object.fromEntries(Object.entries(DEFAULTS).map(([name, usual]) => [name, read(name, usual)]));
}

/** The fragment for the current state with some changes. It closes the dialog, unless they open one. */
export function fragmentFor(changes) {
  const state = { ...current(), ...NO_DIALOG, ...changes };
  const fields = Object.entries(state).filter(([name, value]) => value !== DEFAULTS[name]);
  const pairs = fields.flatMap(([name, value]) => [...new Set([value].flat())].map((one) => [name, one]));
  return `#${new URLSearchParams(pairs)}`;
}

export function go(changes, { replace = false } = {}) {
  const fragment = fragmentFor(changes);
  if (replace || fragment === (location.hash || "#")) history.replaceState(history.state, "", fragment);
  else history.pushState({ opensDialog: Boolean(changes.details) && !current().details }, "", fragment);
  dispatchEvent(new Event("visit"));
}

/** Make an anchor apply changes to the state as it is at the click, which may be newer than the anchor. */
export function pointAt(anchor, changes) {
  anchor.href = fragmentFor(changes);
  anchor.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return anchor;
}

export const link = (changes, ...description) => pointAt(element(...description), changes);

/** A picture or a colour starts a new search, within the same filter. */
export const searchingBy = (changes) => ({ ...NO_QUERY, tab: "pictures", ...changes });
export const startingAgain = (collection) => ({ ...DEFAULTS, collection });

export const firstExample = (state) => state.sent[0] ?? state.like[0];
export const without = (list, item) => list.filter((one) => one !== item);

/** The collection's features, once they are known. */
export const known = { features: new Set() };

/** Typed words are an example too, where the collection has descriptions. */
export const hasExample = (state) => Boolean(firstExample(state) || (state.text && known.features.has("description")));
export const isRanked = (state) => hasExample(state) || state.color.length > 0;
export const isSearch = (state) => isRanked(state) || Boolean(state.text || state.relation);

/** A mistake in what was typed into one field. */
export class FieldError extends Error {
  constructor(field, advice) {
    super(advice);
    this.field = field;
  }
}

/** The two numbers in a field such as "16:9" or "1920x1080". Throws `advice` if there aren't two. */
export function pairIn(state, field, advice) {
  const pair = state[field].split(/[:x×/]/i).map(Number);
  if (pair.length !== 2 || !pair.every((side) => side > 0 && side < Infinity)) throw new FieldError(field, advice);
  return pair;
}
