// The search box. It takes a description where the index can search by one, and otherwise keywords.

import { $, $$, applyWhenTyped } from "../dom.js";
import { current, go, hasExample } from "../state.js";

const box = $("#query");
const MODES = {
  describe: { label: "Description", hint: "Describe a picture" },
  text: { label: "Keywords", hint: "Names and tags" },
};
let [canDescribe, hasKeywords] = [false, true];

/** The field of the state that the box stands for. */
function fieldOf(state) {
  if (state.describe || state.text) return state.describe ? "describe" : "text";
  return canDescribe && (state.by !== "keywords" || !hasKeywords) ? "describe" : "text";
}

function searchAs(field) {
  const by = canDescribe && field === "text" ? "keywords" : "";
  const changes = { text: "", describe: "", [field]: box.value.trim(), by };
  go(hasExample({ ...current(), ...changes }) ? changes : { ...changes, unlike: [] });
}

function showMode(state) {
  const field = fieldOf(state);
  box.disabled = !canDescribe && !hasKeywords;
  box.placeholder = box.disabled ? "Search by a picture or by colours" : MODES[field].hint;
  box.setAttribute("aria-label", MODES[field].label);
  for (const radio of $$("#modes input")) radio.checked = radio.value === field;
}

export function showQuery(state) {
  box.value = state[fieldOf(state)];
  showMode(state);
}

export function offerModes({ describe, text }) {
  [canDescribe, hasKeywords] = [describe, text];
  showMode(current());
}

function apply() {
  const field = fieldOf(current());
  if (box.value.trim() !== current()[field]) searchAs(field);
}

applyWhenTyped(box, apply);
$("#modes").onchange = ({ target }) => searchAs(target.value);
