// All that the page shows follows from the URL's fragment, so any view can be bookmarked.

const DEFAULTS = {
  like: [],
  unlike: [],
  sent: [], // Names of the user's own pictures, which last only as long as the page.
  color: [],
  weight: [], // Such as "color:0.5".
  text: "",
  where: "",
  relation: "",
  tab: "pictures",
  show: "original",
  shape: "1:1",
  layout: "mosaic",
  tiles: "12",
  size: "1920x1080",
  seed: "0",
};

export const NO_EXAMPLES = { like: [], unlike: [], sent: [] };
export const NO_SEARCH = { ...NO_EXAMPLES, color: [], weight: [], text: "", where: "", relation: "" };

export function current() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = (name, usual) => (Array.isArray(usual) ? given.getAll(name) : (given.get(name) ?? usual));
  return Object.fromEntries(Object.entries(DEFAULTS).map(([name, usual]) => [name, read(name, usual)]));
}

export function linkTo(changes) {
  const fields = Object.entries({ ...current(), ...changes }).filter(([name, value]) => value !== DEFAULTS[name]);
  const pairs = fields.flatMap(([name, value]) => [...new Set([value].flat())].map((one) => [name, one]));
  return `#${new URLSearchParams(pairs)}`;
}

/** A picture or a colour starts a new search, within the same filter. */
export const searchingBy = (clues) => ({ ...NO_EXAMPLES, color: [], text: "", tab: "pictures", ...clues });

export function visit(link, { replace = false } = {}) {
  history.replaceState({ scroll: scrollY }, "");
  history[replace || link === (location.hash || "#") ? "replaceState" : "pushState"](null, "", link);
  dispatchEvent(new Event("visit"));
}

export const go = (changes, options) => visit(linkTo(changes), options);

/** The two numbers in a text such as "16:9" or "1920x1080". Throws `advice` if there aren't two. */
export function pairIn(text, advice) {
  const pair = text.split(/[:x×/]/i).map(Number);
  if (pair.length !== 2 || !pair.every((side) => side > 0 && side < Infinity)) throw new Error(advice);
  return pair;
}
