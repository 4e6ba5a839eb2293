// "Your search": the example pictures, and a chip for each condition that a phone's closed panel hides.

import { $, element, icon, iconButton } from "../dom.js";
import { frame } from "../pictures/frames.js";
import { recordOf } from "../pictures/uploads.js";
import { ORIGINAL, preview } from "../pictures/views.js";
import { regionOf } from "../results.js";
import { current, firstExample, go, hasExample, link, without } from "../state.js";
import { nameOf } from "../text.js";
import { colorName } from "./colors.js";

const HEIGHT = 160;
const SQUARE = { show: "crop", aspect: 1 };

let shown = { key: "", showing: new AbortController() };

function remove(list, id) {
  const state = current();
  const left = { ...state, [list]: without(state[list], id) };
  const region = firstExample(left) === firstExample(state) ? state.region : "";
  go({ [list]: left[list], region, ...(!hasExample(left) && { unlike: [] }) });
}

/** With a `box`, the whole picture is shown, and the box on it. */
function example(list, id, box, signal) {
  const [name, isUnlike] = [nameOf(id), list === "unlike"];
  async function load() {
    const whole = await recordOf(id, signal);
    return { ...(await preview(whole, box ? ORIGINAL : SQUARE, HEIGHT, signal)), outline: box && { box, whole } };
  }
  return element(
    isUnlike ? "li.unlike" : "li",
    { title: `${isUnlike ? "Less" : "More"} like ${name}` },
    link({ details: id }, "a", { "aria-label": `Open ${name}` }, frame(load, signal)),
    element("span.sign", {}, icon(isUnlike ? "minus" : "plus")),
    iconButton("close", `Remove ${name}`, () => remove(list, id)),
  );
}

export function showExamples(state) {
  const key = JSON.stringify([state.collection, state.sent, state.like, state.unlike, state.region]);
  if (key === shown.key) return;
  shown.showing.abort();
  shown = { key, showing: new AbortController() };
  const boxOf = (id) => (id === firstExample(state) ? regionOf(state) : undefined);
  const examplesIn = (list) => state[list].map((id) => example(list, id, boxOf(id), shown.showing.signal));
  $("#examples").replaceChildren(...["sent", "like", "unlike"].flatMap(examplesIn));
}

function chip(text, changes, sample) {
  const attributes = { "aria-label": `Remove ${text}`, onclick: () => go(changes) };
  return element("button.chip", attributes, sample, element("bdi", {}, text), icon("close"));
}

export function showChips(state) {
  const dot = (color) => element("span.dot", { style: { "background-color": color } });
  const chips = [
    ...state.color.map((color) => chip(colorName(color), { color: without(state.color, color) }, dot(color))),
    ...["where", "relation"].map((field) => state[field] && chip(state[field], { [field]: "" })),
    state.weight.length > 0 && chip("Own weights", { weight: [] }),
  ];
  $("#chips").replaceChildren(...chips.filter(Boolean));
}
