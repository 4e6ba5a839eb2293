// The pictures that the state asks for, a page at a time: a search's hits, or else the collection.

import { call } from "./api.js";
import { notice } from "./dom.js";
import { sourceOf } from "./pictures/uploads.js";
import { NO_SEARCH, firstExample, hasExample, link } from "./state.js";

export const PAGE = 48;
const UNLIKE_WEIGHT = -0.5;
const REMEMBERED = 8;
const recent = new Map();

export const filterOf = (state) => (state.where ? { where: state.where } : undefined);
export const weightsOf = (state) => Object.fromEntries(state.weight.map((one) => one.split(":")));

export function regionOf(state) {
  const [x, y, width, height] = state.region.split(",").map(Number);
  return height ? { x, y, width, height } : undefined;
}

async function examplesOf(state) {
  const wanted = await Promise.all([...state.sent, ...state.like].map(sourceOf));
  if (wanted.length) wanted[0].region = regionOf(state);
  if (state.describe) wanted.push({ description: state.describe });
  return [...wanted, ...state.unlike.map((id) => ({ id, weight: UNLIKE_WEIGHT }))];
}

class Results {
  constructor(state) {
    this.state = state;
    this.ranked = hasExample(state) || state.color.length > 0;
    this.searching = this.ranked || Boolean(state.text || state.relation);
    this.forget();
  }

  /** Drop what was fetched, so that it is fetched anew. */
  forget() {
    Object.assign(this, { items: [], done: false, token: "" });
  }

  /** Fetch pages until there are `count` items, or no more. */
  async atLeast(count, signal) {
    while (this.items.length < count && !this.done) {
      const { items, token } = this;
      const reply = await this.#page(token, signal);
      if (items !== this.items || token !== this.token || this.done) continue; // Another caller was quicker.
      const page = reply.hits ?? reply.records;
      if (!this.ranked) page.forEach((item) => delete item.distance);
      items.push(...page);
      this.token = reply.nextPageToken;
      this.done = !this.token;
    }
  }

  async #page(pageToken, signal) {
    const { state } = this;
    const common = { filter: filterOf(state), pageToken };
    if (!this.searching) return call("List", { ...common, pageSize: PAGE }, signal);
    const query = { text: state.text, relation: state.relation, colors: state.color.map((color) => ({ color })) };
    if (hasExample(state)) query.examples = await examplesOf(state);
    if (firstExample(state)) query.weights = weightsOf(state);
    return call("Search", { ...common, ...query, k: PAGE }, signal);
  }

  get title() {
    if (firstExample(this.state)) return this.state.region ? "Most like that part" : "Most alike";
    if (this.ranked) return this.state.describe ? "Best fits" : "Nearest in colour";
    return this.searching || this.state.where ? "Matching pictures" : "All pictures";
  }

  emptyNotice() {
    if (!this.searching && !this.state.where) {
      return notice("No pictures yet", "Add some with “lookalike index FOLDER --index DIR”, then reload this page.");
    }
    const clear = link(NO_SEARCH, "a.button", {}, "Show all pictures");
    return notice("Nothing matches", "Try fewer words or a wider filter.", clear, "search");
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
