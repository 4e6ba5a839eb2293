// The pictures that the state asks for, a page at a time: a search's hits, or else the collection.

import { NOT_FOUND, call } from "./api.js";
import { offerCollection } from "./controls/collections.js";
import { notice } from "./dom.js";
import { recordOf, sourceOf } from "./pictures/uploads.js";
import { NO_SEARCH, firstExample, isRanked, isSearch, link } from "./state.js";

export const PAGE = 48;
const UNLIKE_WEIGHT = -0.5;
const REMEMBERED = 8;
const recent = new Map();

/** The typed filter and each chosen condition, all of which must hold. Undefined if there are none. */
export function filterOf(state) {
  const filters = [state.where, ...state.conditions].filter(Boolean).map((where) => ({ where }));
  return filters.length > 1 ? { all: { filters } } : filters[0];
}

export const wordsOf = (state) => ({ typed: state.text, relation: state.relation });
export const weightsOf = (state) => Object.fromEntries(state.weight.map((one) => one.split(":")));

export function regionOf(state) {
  const [x, y, width, height] = state.region.split(",").map(Number);
  return height ? { x, y, width, height } : undefined;
}

async function examplesOf(state) {
  const wanted = await Promise.all([...state.sent, ...state.like].map(sourceOf));
  if (wanted.length) wanted[0].region = regionOf(state);
  return [...wanted, ...state.unlike.map((id) => ({ id, weight: UNLIKE_WEIGHT }))];
}

/** The product that a listed record is a photo of, by the id of its main photo. */
export const productOf = (record) => record.product || record.id;

/** The records with each product once, by its main photo if that is stored, and without those already `seen`. */
async function oncePerProduct(records, seen, signal) {
  const shown = new Set(seen.map(productOf));
  const firsts = records.filter((one) => !shown.has(productOf(one)) && shown.add(productOf(one)));
  const mainPhotoOf = (record) =>
    records.find(({ id }) => id === productOf(record)) ??
    recordOf(record.product, signal).catch((error) => (error.code === NOT_FOUND ? record : Promise.reject(error)));
  return Promise.all(firsts.map(mainPhotoOf));
}

class Results {
  constructor(state) {
    this.state = state;
    this.forget();
  }

  /** Drop what was fetched, so that it is fetched anew. */
  forget() {
    Object.assign(this, { items: [], done: false, token: "", notices: [] });
  }

  /** Fetch pages until there are `count` items, or no more. */
  async atLeast(count, signal) {
    while (this.items.length < count && !this.done) {
      const { items, token } = this;
      const reply = await this.#page(token, signal);
      if (items !== this.items || token !== this.token || this.done) continue; // Another caller was quicker.
      items.push(...reply.hits);
      this.notices = reply.notices;
      this.token = reply.nextPageToken;
      this.done = !this.token;
    }
  }

  async #page(pageToken, signal) {
    const { state } = this;
    const common = { filter: filterOf(state), pageToken };
    if (!isSearch(state)) {
      const reply = await call("List", { ...common, pageSize: PAGE }, signal);
      return { ...reply, hits: await oncePerProduct(reply.records, this.items, signal) };
    }
    const query = { ...wordsOf(state), colors: state.color.map((color) => ({ color })), groupBy: state.once };
    if (firstExample(state) || state.text) query.examples = await examplesOf(state);
    if (firstExample(state)) query.weights = weightsOf(state);
    if (state.variety && (await offerCollection(), isRanked(state))) query.diversity = state.variety;
    return call("Search", { ...common, ...query, k: PAGE }, signal);
  }

  get title() {
    const { state } = this;
    if (firstExample(state)) return state.region ? "Most like that part" : "Most alike";
    if (isRanked(state)) return state.color.length ? "Nearest in colour" : "Best fits";
    return isSearch(state) || filterOf(state) ? "Matching pictures" : "All pictures";
  }

  emptyNotice() {
    const { state } = this;
    if (!isSearch(state) && !filterOf(state)) {
      return notice("No pictures yet", "Add some with “lookalike index FOLDER --index DIR”, then reload this page.");
    }
    const sought = state.text && !isRanked(state) ? "matches those words" : "fits this search";
    const text = !isSearch(state)
      ? "No picture passes the filter."
      : `No picture ${filterOf(state) ? "that passes the filter " : ""}${sought}.`;
    return notice("Nothing matches", text, link(NO_SEARCH, "a.button", {}, "Show all pictures"), "search");
  }
}

/** Equal for states with the same results. What a collage leaves out is still a result. */
export function searchKey(state) {
  const fields = ["collection", ...Object.keys(NO_SEARCH)].filter((name) => name !== "omit");
  return JSON.stringify(fields.map((name) => state[name]));
}

/** With `reuse`, what was fetched for the same search before is kept. */
export function resultsFor(state, reuse) {
  const key = searchKey(state);
  const results = (reuse && recent.get(key)) || new Results(state);
  recent.delete(key);
  recent.set(key, results);
  if (recent.size > REMEMBERED) recent.delete(recent.keys().next().value);
  return results;
}
