// "Your search": the example pictures, and a chip for each condition that a phone's closed panel hides.

import { $, element, icon, iconButton } from "../dom.js";
import { frame } from "../pictures/frames.js";
import { recordOf } from "../pictures/uploads.js";
import { ORIGINAL, preview } from "../pictures/views.js";
import { regionOf } from "../results.js";
import { current, firstExample, go, hasExample, link, without } from "../state.js";
import { nameOf } from "../text.js";
import { colorName } from "./colors.js";
import { objectMarks } from "./objects.js";

const [HEIGHT, FIRST_HEIGHT] = [160, 200];
const SQUARE = { show: "crop", aspect: 1 };

let shown = { key: "", showing: new AbortController() };

function remove(list, id) {
  const state = current();
  const left = { ...state, [list]: without(state[list], id) };
  const region = firstExample(left) === firstExample(state) ? state.region : "";
  go({ [list]: left[list], region, ...(!hasExample(left) && { unlike: [] }) });
}

/** The first example is shown whole, with its objects and the part that is searched by. */
function example(list, id, state, signal) {
  const [name, isUnlike, isFirst] = [nameOf(id), list === "unlike", id === firstExample(state)];
  async function load() {
    const whole = await recordOf(id, signal);
    const drawn = await preview(whole, isFirst ? ORIGINAL : SQUARE, isFirst ? FIRST_HEIGHT : HEIGHT, signal);
    // Where the example can't be searched by, the results say why.
    if (isFirst && whole.width)
      objectMarks(whole, signal).then(
        (marks) => opener.after(marks),
        () => {},
      );
    return { ...drawn, outline: isFirst && { box: regionOf(state), whole } };
  }
  const opener = link({ details: id }, "a", { "aria-label": `Open ${name}` }, frame(load, signal));
  return element(
    isUnlike ? "li.unlike" : isFirst ? "li.first" : "li",
    { title: `${isUnlike ? "Less" : "More"} like ${name}` },
    opener,
    element("span.sign", {}, icon(isUnlike ? "minus" : "plus")),
    iconButton("close", `Remove ${name}`, () => remove(list, id)),
  );
}

export function showExamples(state) {
  const key = JSON.stringify([state.collection, state.sent, state.like, state.unlike, state.region]);
  if (key === shown.key) return;
  shown.showing.abort();
  shown = { key, showing: new AbortController() };
  const examplesIn = (list) => state[list].map((id) => example(list, id, state, shown.showing.signal));
  $("#examples").replaceChildren(...["sent", "like", "unlike"].flatMap(examplesIn));
}

function chip(text, changes, sample) {
  const attributes = { "aria-label": `Remove ${text}`, title: text, onclick: () => go(changes) };
  return element("button.chip", attributes, sample, element("bdi", {}, text), icon("close"));
}

export function showChips(state) {
  const dot = (color) => element("span.dot", { style: { "background-color": color } });
  const condition = (text) => chip(text, { conditions: without(state.conditions, text) });
  $("#conditions").replaceChildren(...state.conditions.map(condition));
  const chips = [
    ...state.color.map((color) => chip(colorName(color), { color: without(state.color, color) }, dot(color))),
    ...["where", "relation"].map((field) => state[field] && chip(state[field], { [field]: "" })),
    ...state.conditions.map(condition),
    state.variety && chip("More variety", { variety: "" }),
    state.once && chip(`Grouped by ${state.once}`, { once: "" }),
    state.weight.length > 0 && chip("Own weights", { weight: [] }),
  ];
  $("#chips").replaceChildren(...chips.filter(Boolean));
}
