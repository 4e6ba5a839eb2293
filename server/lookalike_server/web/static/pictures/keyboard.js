// Moving among the cards by keyboard. Tab stops at only one of them.

import { $, $$, isTextBox } from "../dom.js";

const CARD_LINKS = "#results .card > a";

/** Make one card, by default the first, the only one whose links Tab stops at. */
export function setTabStop(card = $("#results .card")) {
  for (const one of $$('#results .card a[tabindex="0"]')) one.tabIndex = -1;
  for (const one of card ? $$("a", card) : []) one.tabIndex = 0;
}

/** Where the bars at the top of the screen end. */
const clearTop = () => parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);

function isOnScreen(card) {
  const { top, bottom } = card.getBoundingClientRect();
  return bottom > clearTop() && top < innerHeight;
}

/** Focus the first card on the screen. Tells whether there was one. */
function enterResults() {
  const top = clearTop();
  const link = $$(CARD_LINKS).find((one) => one.getBoundingClientRect().top >= top) ?? $$(CARD_LINKS).at(-1);
  link?.focus();
  return Boolean(link);
}

function neighbour(from, key) {
  const cards = $$("#results .card");
  const onwards = key === "ArrowRight" || key === "ArrowDown";
  const place = cards.indexOf(from);
  const ahead = onwards ? cards.slice(place + 1) : cards.slice(0, place).reverse();
  if (key === "ArrowLeft" || key === "ArrowRight") return ahead[0];
  const top = ahead.find((one) => one.offsetTop !== from.offsetTop)?.offsetTop;
  const offCentre = (one) => Math.abs(one.offsetLeft - from.offsetLeft + (one.offsetWidth - from.offsetWidth) / 2);
  return ahead.filter((one) => one.offsetTop === top).sort((a, b) => offCentre(a) - offCentre(b))[0];
}

/** Tells whether the key did anything. */
function press(key, target) {
  const from = target.closest(".card");
  const shortcut = from && $$("button", from).find((one) => one.getAttribute("aria-keyshortcuts") === key);
  if (shortcut) shortcut.click();
  else if (key === "/" && !isTextBox(target)) $("#query").focus();
  else if (!key.startsWith("Arrow")) return false;
  else if (from && isOnScreen(from)) neighbour(from, key)?.querySelector("a").focus();
  else if (target.id === "query") return key === "ArrowDown" && enterResults();
  else return !target.matches("input, select, textarea") && enterResults();
  return true;
}

addEventListener("keydown", (event) => {
  if (!event.key || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("dialog[open]")) return;
  if (press(event.key, event.target)) event.preventDefault();
});
addEventListener("focusin", ({ target }) => target.matches?.(CARD_LINKS) && setTabStop(target.parentNode));
$("#skip").onclick = () => enterResults() || $("#results").focus();
