// The filter's help: the collection's fields with their values, and what the server says about the filter.
// What is chosen here becomes one of the state's `conditions`. The text in the filter's box is never edited.

import { INVALID, call } from "../api.js";
import { clickEnded } from "../clicks.js";
import { $, $$, applyWhenTyped, element } from "../dom.js";
import { filterOf, wordsOf } from "../results.js";
import { current, firstExample, go, without } from "../state.js";
import { capitalised, valueText } from "../text.js";

const BUILT_IN = ["orientation", "folder", "taken", "width", "height", "bytes"];
const LIMITS = [12, 100, 1000]; // How many values are listed at first, and after each "Show more values".
const FEW_VALUES = 3; // Numbers and dates with more than these get a range too.
const ORDERED = ["number", "numbers", "date"];

const [range, bounds, equal] = [$("#range"), $$("#range input"), $("#equal input")];
let opened = { field: null };
let loading = new AbortController();
let hasFacets = true;

function quoted(text) {
  const isPlain = /^\p{L}[\p{L}\d_-]*$/u.test(text) && !/^(and|or|not)$/i.test(text);
  return isPlain ? text : `'${text.replaceAll("'", "''")}'`;
}

const literal = ({ text, number, boolean, date }) =>
  text === undefined ? String(number ?? boolean ?? date) : quoted(text);

/** How a condition on the open field starts. */
const startOf = (sign) => `${quoted(opened.field)} ${sign} `;
const conditionWith = (sign) => current().conditions.find((one) => one.startsWith(startOf(sign)));

/** A click adds the value's condition, or takes it away again. */
function valueButton({ value, records }) {
  const [text, condition] = [valueText(opened.field, value), startOf("=") + literal(value)];
  const isChosen = current().conditions.includes(condition);
  const onclick = () => go({ conditions: without(current().conditions, condition).concat(isChosen ? [] : condition) });
  return element(
    "button",
    { onclick, title: text, "aria-pressed": String(isChosen) },
    element("bdi", {}, text),
    element("span", {}, records.toLocaleString("en")),
  );
}

function moreValues() {
  const limit = LIMITS.find((one) => one > opened.limit);
  if (!limit) return element("p.help", {}, "There are more values. Type one in the filter.");
  return element("button.link", { onclick: () => ((opened.limit = limit), listValues()) }, "Show more values");
}

/** List the open field's values among the records that the search can find. */
async function listValues() {
  loading.abort();
  const { signal } = (loading = new AbortController());
  const [state, { field, limit }] = [current(), opened];
  let [rows, ends, hasMany] = [[], [], false];
  if (field && hasFacets) {
    const withExample = Boolean(firstExample(state) || state.color.length);
    const asked = { fields: [field], filter: filterOf(state), limit, ...wordsOf(state), withExample };
    try {
      const [{ values, min, max, more }] = (await call("Facets", asked, signal)).facets;
      rows = values.map(valueButton);
      if (more && values.length) rows.push(moreValues());
      if (min) [ends, hasMany] = [[min, max], more || values.length > FEW_VALUES];
      else if (!rows.length) rows = [element("p.help", {}, "None of these pictures has it.")];
    } catch (error) {
      if (error.code !== INVALID) rows = [element("p.help", {}, error.message)];
    }
  }
  await clickEnded();
  if (signal.aborted) return;
  $("#values").replaceChildren(...rows);
  ends.forEach((end, side) => (bounds[side].placeholder = literal(end).replace(/T.*/, "")));
  if (hasMany) range.hidden = false;
}

function showBounds() {
  for (const input of bounds) {
    const { sign } = input.dataset;
    const bound = conditionWith(sign)?.slice(startOf(sign).length) ?? "";
    if (input !== document.activeElement) input.value = bound; // The search by one bound may find the next half typed.
    if (bound) range.hidden = false;
  }
}

/** With null, none is open. Without facets to list a field's values, one can be typed. */
function openField(field, isOrdered) {
  opened = { field, limit: LIMITS[0] };
  for (const button of $$("#fields button")) button.setAttribute("aria-expanded", button.value === field);
  for (const input of [...bounds, equal]) input.value = input.placeholder = "";
  range.hidden = !field || hasFacets || !isOrdered;
  $("#equal").hidden = !field || hasFacets || isOrdered;
  if (field) showBounds();
  listValues();
}

/** The user's own fields come first. */
export function offerFields(fields, canCount) {
  hasFacets = canCount;
  const names = [...new Set(fields.map(({ name }) => name))].sort((a, b) => BUILT_IN.indexOf(a) - BUILT_IN.indexOf(b));
  const button = (name) => {
    const isOrdered = fields.some((one) => one.name === name && ORDERED.includes(one.type));
    const onclick = () => openField(opened.field === name ? null : name, isOrdered);
    return element(BUILT_IN.includes(name) ? "button.chip" : "button.chip.own", { value: name, onclick }, name);
  };
  $("#fields").replaceChildren(...names.map(button));
  $("#once").replaceChildren($("#once option"), ...names.map((name) => element("option", { value: name }, name)));
  $("#once").value = current().once;
  openField(null);
}

/** Show the filter's error or notices beside it, whichever section is open. */
export async function checkFilter(state, signal) {
  if (opened.field) (showBounds(), listValues());
  const filter = filterOf(state);
  const { notices = [], error } = filter ? await call("Count", { filter }, signal).catch((error) => ({ error })) : {};
  await clickEnded();
  if (signal.aborted) return;
  const isWrong = error?.code === INVALID;
  const sentences = (isWrong ? [error.message] : notices).map((text) => element("p", {}, capitalised(text)));
  $("#where").setAttribute("aria-invalid", isWrong);
  $("#where-notices").replaceChildren(...sentences);
}

for (const input of [...bounds, equal]) {
  applyWhenTyped(input, () => {
    const [{ sign }, typed] = [input.dataset, input.value.trim()];
    const before = conditionWith(sign);
    const after = typed ? startOf(sign) + (input === equal ? quoted(typed) : typed) : undefined;
    if (after !== before) go({ conditions: without(current().conditions, before).concat(after ?? []) });
  });
}
