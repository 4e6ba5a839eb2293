// Starts the page, and shows the section that the state asks for whenever it changes.

import { call } from "./api.js";
import { onCardKey } from "./cards.js";
import { connectControls, offer, showState } from "./controls.js";
import { $, failure, nameOf } from "./dom.js";
import * as grid from "./grid.js";
import { resultsFor, searchKey } from "./results.js";
import { current, visit } from "./state.js";
import { acceptUploads } from "./uploads.js";

const stage = $("#results");
let showing = new AbortController();
let last = { key: null, tab: null };
let isOffered = false;

function sectionFor(tab) {
  if (tab === "collage") return import("./collage.js");
  return tab === "duplicates" ? import("./duplicates.js") : grid;
}

async function prepare(state, results, signal) {
  const offering = isOffered || call("Info", {}, signal).then((info) => (offer(info), (isOffered = true)));
  const rendering = Promise.resolve(sectionFor(state.tab)).then(({ render }) => render(state, results, signal));
  try {
    return (await Promise.all([rendering, offering]))[0];
  } catch (error) {
    return { title: "No results", content: [failure(error, () => show())] };
  }
}

/** What was there stays, dimmed, until what follows it is ready. */
async function show({ returning = false } = {}) {
  showing.abort();
  const { signal } = (showing = new AbortController());
  const state = current();
  const [before, key] = [last, searchKey(state)];
  last = { key, tab: state.tab };
  showState(state);
  stage.setAttribute("aria-busy", true);
  const results = resultsFor(state, returning || key === before.key);
  const { title, summary = "", content } = await prepare(state, results, signal);
  if (signal.aborted) return;

  const hadFocus = stage.contains(document.activeElement);
  stage.replaceChildren(...content);
  stage.setAttribute("aria-busy", false);
  $("#title").textContent = title;
  $("#summary").textContent = summary;
  document.title = `${state.like.length ? `Like ${nameOf(state.like[0])}` : title} · Lookalike`;
  if (hadFocus) (stage.querySelector("a") ?? stage).focus({ preventScroll: true });
  if (returning) scrollTo(0, history.state?.scroll ?? 0);
  else if (key !== before.key || state.tab !== before.tab) scrollTo(0, 0);
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.getAttribute("href"));
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=radio], [type=range])")) return onCardKey(event);
  event.preventDefault();
  $("[data-field=text]").focus();
});
addEventListener("visit", () => show());
addEventListener("popstate", () => show({ returning: true }));
history.scrollRestoration = "manual";
connectControls();
acceptUploads();
show();
