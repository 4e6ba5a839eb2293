// The colours to search by.

import { $, $$, element } from "../dom.js";
import { current, go, without } from "../state.js";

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

export const colorName = (color) => Object.keys(SWATCHES).find((name) => SWATCHES[name] === color) ?? color;

export function swatch(color, label, onclick) {
  const style = { "background-color": color };
  return element("button.swatch", { "aria-label": label, title: label, "data-color": color, onclick, style });
}

function toggleColor(color) {
  const chosen = current().color;
  go({ color: chosen.includes(color) ? without(chosen, color) : [...chosen, color] });
}

export function showColors(state) {
  for (const button of $$("#swatches button")) {
    button.setAttribute("aria-pressed", state.color.includes(button.dataset.color));
  }
  const own = state.color.filter((color) => !Object.values(SWATCHES).includes(color));
  $("#chosen").replaceChildren(...own.map((color) => swatch(color, `Remove ${color}`, () => toggleColor(color))));
}

$("#swatches").append(
  ...Object.entries(SWATCHES).map(([name, color]) => swatch(color, name, () => toggleColor(color))),
);
$("#color").onchange = ({ target }) => go({ color: [...current().color, target.value] });
