// The scroll position and focus of each history entry, kept for Back, Forward and reloads.

import { $, $$, randomName } from "./dom.js";

const LOOK_AHEAD = 600;

export const TOP = { scroll: 0 };
let entry = null; // The history entry whose results are on the screen, or null while others load.

export function currentPlace() {
  return { scroll: scrollY, focus: document.activeElement.closest("#results [data-id]")?.dataset.id };
}

export const savedPlace = () => JSON.parse(sessionStorage.getItem(`place:${history.state?.entry}`));

export function leavePlace() {
  if (entry) sessionStorage.setItem(`place:${entry}`, JSON.stringify(currentPlace()));
  entry = null;
}

/** Call once the screen shows the current history entry. */
export function enterPlace() {
  entry = history.state?.entry ?? randomName();
  history.replaceState({ ...history.state, entry }, "");
}

/** Whether more results must be added before the page can scroll to a place. */
export function isOutOfReach({ scroll }) {
  return scroll > 0 && document.documentElement.scrollHeight < scroll + innerHeight + LOOK_AHEAD;
}

/** With `needsFocus`, the first result gets the focus if the place's own card is not there. */
export function restorePlace({ scroll, focus }, needsFocus) {
  scrollTo(0, scroll);
  const card = $$("#results [data-id]").find(({ dataset }) => dataset.id === focus);
  const target = card?.querySelector("a") ?? (needsFocus && ($("#results a") ?? $("#results")));
  if (target) target.focus({ preventScroll: true });
}

history.scrollRestoration = "manual";
addEventListener("pagehide", leavePlace);
addEventListener("pageshow", ({ persisted }) => persisted && enterPlace());
