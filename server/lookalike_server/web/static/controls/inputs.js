// The plain inputs, each of which stands for one field of the state, and showing the state in every control.

import { $, $$, applyWhenTyped } from "../dom.js";
import { searchKey } from "../results.js";
import { NO_SEARCH, current, go, isRanked, isSearch, pointAt, startingAgain } from "../state.js";
import { showColors } from "./colors.js";
import { showChips, showExamples } from "./examples.js";
import { checkFilter } from "./filter.js";
import "./picking.js";
import { showQuery } from "./query.js";
import { showWeights } from "./weights.js";

export function showState(state, signal) {
  for (const input of $$("[data-field]")) {
    const value = state[input.dataset.field];
    if (input.type === "radio") input.checked = input.value === value;
    else if (input.type === "checkbox") input.checked = Boolean(value);
    else input.value = value;
  }
  for (const tab of $$("[data-tab]")) {
    pointAt(tab, { tab: tab.dataset.tab }).setAttribute("aria-current", tab.dataset.tab === state.tab);
  }
  for (const tools of $$("[data-for]")) tools.hidden = ![state.tab, state.show].includes(tools.dataset.for);
  pointAt($(".brand"), startingAgain(state.collection));
  pointAt($("#clear"), NO_SEARCH).hidden = searchKey(state) === searchKey({ ...state, ...NO_SEARCH });
  for (const show of [showQuery, showExamples, showChips, showColors, showWeights]) show(state);
  checkFilter(state, signal);
}

/** It depends on the collection's features whether a search is ranked, so this waits for the results. */
export function offerArranging(state) {
  $("#variety").disabled = !isRanked(state);
  $("#once").disabled = !isSearch(state);
}

/** Mark the toolbar's field that an error is about, if any. */
export function showFieldError(error) {
  for (const input of $$(".field [data-field]"))
    input.setAttribute("aria-invalid", input.dataset.field === error?.field);
}

for (const input of $$("[data-field]")) {
  const { field } = input.dataset;
  applyWhenTyped(input, () => {
    const value = input.type === "checkbox" && !input.checked ? "" : input.value.trim();
    if (value !== current()[field]) go({ [field]: value });
  });
}
$("#reshuffle").onclick = () => go({ seed: String((Number(current().seed) || 0) + 1) });
$("#refine").onclick = ({ currentTarget }) => {
  currentTarget.setAttribute("aria-expanded", $("aside").classList.toggle("open"));
  scrollTo(0, 0);
};
