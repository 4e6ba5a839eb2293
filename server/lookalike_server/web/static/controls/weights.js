// A slider for the weight of each feature.

import { $, $$, element } from "../dom.js";
import { weightsOf } from "../results.js";
import { current, firstExample, go } from "../state.js";

const LABELS = {
  content: "Content",
  color: "Colour",
  salient: "Subject's colour",
  histogram: "Classic histogram",
  words: "Texture",
  semantic: "Meaning",
  description: "What it would be called",
  objects: "Things in it",
  tuned: "Your tuned ranking",
};

function showShares() {
  const sliders = $$("#weights input");
  const total = sliders.reduce((sum, { valueAsNumber }) => sum + valueAsNumber, 0) || 1;
  for (const slider of sliders) slider.previousSibling.textContent = `${Math.round((100 * slider.value) / total)}%`;
}

export function showWeights(state) {
  const weights = weightsOf(state);
  for (const slider of $$("#weights input")) {
    slider.value = state.weight.length ? (weights[slider.name] ?? 0) : slider.defaultValue;
  }
  $("#weights").disabled = !firstExample(state);
  $("#reset").hidden = !state.weight.length;
  showShares();
}

export function offerWeights(features) {
  const ranking = features.filter(({ dimensions }) => dimensions).sort((a, b) => b.defaultWeight - a.defaultWeight);
  const max = Math.ceil(1.25 * Math.max(1, ...ranking.map(({ defaultWeight }) => defaultWeight)));
  const sliders = ranking.map(({ name, defaultWeight }) => {
    const slider = element("input", { type: "range", name, min: 0, max, step: 0.05, value: defaultWeight });
    slider.oninput = showShares;
    return element("label", {}, LABELS[name] ?? name, element("span", { "aria-hidden": "true" }), slider);
  });
  $("#weights").replaceChildren(...sliders);
  showWeights(current());
}

$("#weights").onchange = () => {
  go({ weight: $$("#weights input").map(({ name, value }) => `${name}:${value}`) }, { replace: true });
};
$("#reset").onclick = () => go({ weight: [] });
