// The inputs: each changes the state, and shows it.

import { $, $$, element, icon, iconButton, nameOf } from "./dom.js";
import { frame, thumbnail } from "./pictures.js";
import { hasExample, searchKey, weightsOf } from "./results.js";
import { NO_SEARCH, current, go, linkTo } from "./state.js";
import { uploads } from "./uploads.js";

const SWATCHES = {
  red: "#c8322b",
  orange: "#e8832a",
  yellow: "#ecc94b",
  green: "#4c8f3c",
  teal: "#2a9d9a",
  blue: "#3470c4",
  purple: "#7b4bb0",
  pink: "#e58ab0",
  brown: "#7d5535",
  white: "#f4f4f2",
  grey: "#8a8a8a",
  black: "#141414",
};
const FEATURE_LABELS = {
  color: "Colour",
  salient: "Subject's colour",
  histogram: "Classic histogram",
  words: "Texture",
  semantic: "Meaning",
};

const without = (list, item) => list.filter((one) => one !== item);

export function swatch(color, label, onclick) {
  const style = { "background-color": color };
  return element("button.swatch", { "aria-label": label, title: label, "data-color": color, onclick, style });
}

function toggleColor(color) {
  const chosen = current().color;
  go({ color: chosen.includes(color) ? without(chosen, color) : [...chosen, color] });
}

export function connectControls() {
  for (const input of $$("[data-field]")) {
    const { field } = input.dataset;
    const apply = () => input.value.trim() !== current()[field] && go({ [field]: input.value.trim() });
    input.onchange = apply;
    if (input.type === "search") input.oninput = () => input.value || apply();
  }
  $("#swatches").append(...Object.entries(SWATCHES).map(([name, color]) => swatch(color, name, () => toggleColor(color))));
  $("#color").onchange = ({ target }) => go({ color: [...current().color, target.value] });
  $("#weights").onchange = () => {
    go({ weight: $$("#weights input").map(({ name, value }) => `${name}:${value}`) }, { replace: true });
  };
  $("#reset").onclick = () => go({ weight: [] });
  $("#reshuffle").onclick = () => go({ seed: String((Number(current().seed) || 0) + 1) });
  $("#skip").onclick = () => ($("#results .card a") ?? $("#results")).focus();
  $("#refine").onclick = ({ currentTarget }) => {
    currentTarget.setAttribute("aria-expanded", $("aside").classList.toggle("open"));
    scrollTo(0, 0);
  };
}

/** Offer what the index holds. */
export function offer({ features }) {
  $("#relating").hidden = !features.some(({ name }) => name === "relations");
  const ranking = features.filter(({ dimensions }) => dimensions).sort((a, b) => b.defaultWeight - a.defaultWeight);
  const max = Math.ceil(1.25 * Math.max(1, ...ranking.map(({ defaultWeight }) => defaultWeight)));
  const sliders = ranking.map(({ name, defaultWeight }) => {
    const slider = element("input", { type: "range", name, min: 0, max, step: 0.05, value: defaultWeight });
    slider.oninput = showShares;
    return element("label", {}, FEATURE_LABELS[name] ?? name, element("span", { "aria-hidden": "true" }), slider);
  });
  $("#weights").replaceChildren(...sliders);
  showWeights(current());
}

function showShares() {
  const sliders = $$("#weights input");
  const total = sliders.reduce((sum, { valueAsNumber }) => sum + valueAsNumber, 0) || 1;
  for (const slider of sliders) slider.previousSibling.textContent = `${Math.round((100 * slider.value) / total)}%`;
}

function showWeights(state) {
  const weights = weightsOf(state);
  for (const slider of $$("#weights input")) {
    slider.value = state.weight.length ? (weights[slider.name] ?? 0) : slider.defaultValue;
  }
  $("#weights").disabled = !hasExample(state);
  $("#reset").hidden = !state.weight.length;
  showShares();
}

let examples = { key: "", shown: new AbortController() };

function showExamples(state) {
  const key = JSON.stringify([state.like, state.sent, state.unlike]);
  if (key === examples.key) return;
  examples.shown.abort();
  examples = { key, shown: new AbortController() };
  const stored = (id) => [id, nameOf(id), (signal) => thumbnail(id, [320, 320], signal)];
  const sent = (name) => [name, uploads.get(name).file.name, (signal) => uploads.get(name).preview(signal)];
  const example = (list) => ([value, name, load]) => {
    function remove() {
      const left = { ...current(), [list]: without(current()[list], value) };
      go(hasExample(left) ? left : { ...left, unlike: [] });
    }
    return element(
      list === "unlike" ? "li.unlike" : "li",
      { title: `${list === "unlike" ? "Less" : "More"} like ${name}` },
      frame(load, examples.shown.signal),
      element("span.sign", {}, icon(list === "unlike" ? "minus" : "plus")),
      iconButton("close", `Remove ${name}`, remove),
    );
  };
  $("#examples").replaceChildren(
    ...state.sent.filter((name) => uploads.has(name)).map(sent).map(example("sent")),
    ...state.like.map(stored).map(example("like")),
    ...state.unlike.map(stored).map(example("unlike")),
  );
}

function showColors(state) {
  for (const button of $$("#swatches button")) {
    button.setAttribute("aria-pressed", state.color.includes(button.dataset.color));
  }
  const own = state.color.filter((color) => !Object.values(SWATCHES).includes(color));
  $("#chosen").replaceChildren(...own.map((color) => swatch(color, `Remove ${color}`, () => toggleColor(color))));
}

export function showState(state) {
  for (const input of $$("[data-field]")) {
    const value = state[input.dataset.field];
    if (input.type === "radio") input.checked = input.value === value;
    else input.value = value;
  }
  for (const link of $$("[data-tab]")) {
    link.href = linkTo({ tab: link.dataset.tab });
    link.setAttribute("aria-current", link.dataset.tab === state.tab);
  }
  for (const tools of $$("[data-for]")) tools.hidden = tools.dataset.for !== state.tab;
  $("#shaping").hidden = state.show !== "crop";
  $("#clear").href = linkTo(NO_SEARCH);
  $("#clear").hidden = searchKey(state) === searchKey(NO_SEARCH);
  $("#download").removeAttribute("href");
  showExamples(state);
  showColors(state);
  showWeights(state);
}
