// One stored picture with what can be done with it, and moving among such cards by keyboard.

import { $$, element, iconButton, nameOf } from "./dom.js";
import { VIEWS, frame, sizeFor } from "./pictures.js";
import { hasExample } from "./results.js";
import { current, go, linkTo, searchingBy } from "./state.js";

const HEIGHT = 260;
const TALL_HEIGHT = 400;

export const linkToLookalikes = (id) => ({
  href: linkTo(searchingBy({ like: [id] })),
  "aria-label": `Search by ${nameOf(id)}`,
});

/** `item` is a Hit or a Record. `aspect` is by default its own. */
export function card(item, { show = "original", aspect = item.width / item.height, caption }, signal) {
  const { id } = item;
  const size = sizeFor(aspect, show === "relations" ? TALL_HEIGHT : HEIGHT);
  const mark = (list) => () => go({ [list]: [...current()[list], id], tab: "pictures" });
  const explain = async () => (await import("./details.js")).showDetails(item);
  return element(
    "li.card",
    { "data-id": id, style: { "--aspect": Math.min(Math.max(aspect, 0.3), 4) } },
    element("a", linkToLookalikes(id), frame((signal) => VIEWS[show](id, size, signal), signal)),
    element(
      "div.actions",
      {},
      iconButton("plus", "More like this", mark("like"), { "aria-keyshortcuts": "+" }),
      hasExample(current()) && iconButton("minus", "Less like this", mark("unlike"), { "aria-keyshortcuts": "-" }),
      iconButton("info", "Details", explain, { "aria-keyshortcuts": "i" }),
    ),
    caption ??
      element(
        "div.caption",
        {},
        element("bdi", { title: id }, nameOf(id)),
        "distance" in item && element("span.distance", { title: "Distance" }, item.distance.toFixed(3)),
      ),
  );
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

export function onCardKey(event) {
  const from = event.target.closest(".card");
  if (!from || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = $$("button", from).find((one) => one.getAttribute("aria-keyshortcuts") === event.key);
  if (button) button.click();
  else if (event.key.startsWith("Arrow")) neighbour(from, event.key)?.querySelector("a").focus();
  else return;
  event.preventDefault();
}
