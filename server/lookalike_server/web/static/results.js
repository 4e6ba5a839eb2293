// The pictures that the state asks for, a page at a time: a search's hits, or else the collection.

import { call } from "./api.js";
import { notice, element } from "./dom.js";
import { NO_SEARCH, linkTo } from "./state.js";
import { uploads } from "./uploads.js";

const PAGE = 48;
const UNLIKE_WEIGHT = 0.5; // Less where there are many, so that the wanted examples always outweigh them.
const REMEMBERED = 8;
const recent = new Map();

export const hasExample = (state) => state.like.length > 0 || state.sent.some((name) => uploads.has(name));
export const filterOf = (state) => (state.where ? { where: state.where } : undefined);
export const weightsOf = (state) => Object.fromEntries(state.weight.map((one) => one.split(":")));

async function examplesOf(state) {
  const sent = await Promise.all(state.sent.flatMap((name) => uploads.get(name)?.source() ?? []));
  const wanted = [...state.like.map((id) => ({ id })), ...sent];
  const weight = (-UNLIKE_WEIGHT * wanted.length) / Math.max(state.unlike.length, wanted.length);
  return [...wanted, ...state.unlike.map((id) => ({ id, weight }))];
}

class Results {
  items = [];
  done = false;
  #token = "";

  constructor(state) {
    this.state = state;
    this.ranked = hasExample(state) || state.color.length > 0;
    this.searching = this.ranked || Boolean(state.text || state.relation);
  }

  /** Fetch the next page, and return it. */
  async more(signal) {
    const common = { filter: filterOf(this.state), pageToken: this.#token };
    const reply = this.searching
      ? await call("Search", { ...common, ...(await this.#clues()), k: PAGE }, signal)
      : await call("List", { ...common, pageSize: PAGE }, signal);
    signal.throwIfAborted();
    const page = reply.hits ?? reply.records;
    if (!this.ranked) page.forEach((item) => delete item.distance);
    this.items.push(...page);
    this.#token = reply.nextPageToken;
    this.done = !this.#token;
    return page;
  }

  async atLeast(count, signal) {
    while (this.items.length < count && !this.done) await this.more(signal);
  }

  async #clues() {
    const { text, relation, color } = this.state;
    const clues = { text, relation, colors: color.map((one) => ({ color: one })) };
    if (!hasExample(this.state)) return clues;
    return { ...clues, examples: await examplesOf(this.state), weights: weightsOf(this.state) };
  }

  get title() {
    if (this.ranked) return hasExample(this.state) ? "Most alike" : "Nearest in colour";
    return this.searching || this.state.where ? "Matching pictures" : "All pictures";
  }

  emptyNotice() {
    if (!this.searching && !this.state.where) {
      return notice("No pictures yet", "Add some with “lookalike index FOLDER --index DIR”, then reload this page.");
    }
    const clear = element("a.button", { href: linkTo(NO_SEARCH) }, "Show all pictures");
    return notice("Nothing matches", "Try fewer words or a wider filter.", clear, "search");
  }
}

export const searchKey = (state) => JSON.stringify(Object.keys(NO_SEARCH).map((name) => state[name]));

/** With `reuse`, what was fetched for the same search before is kept. */
export function resultsFor(state, reuse) {
  const key = searchKey(state);
  const results = (reuse && recent.get(key)) || new Results(state);
  recent.delete(key);
  recent.set(key, results);
  if (recent.size > REMEMBERED) recent.delete(recent.keys().next().value);
  return results;
}
