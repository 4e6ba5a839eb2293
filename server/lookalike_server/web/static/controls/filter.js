// Help with the filter: what the server says about it, and the collection's fields with their common values.

import { INVALID, call } from "../api.js";
import { clickEnded } from "../clicks.js";
import { $, $$, element } from "../dom.js";
import { filterOf } from "../results.js";
import { current, go } from "../state.js";
import { valueText } from "../text.js";

const BUILT_IN = ["orientation", "folder", "taken", "width", "height", "bytes"];
const MOST_VALUES = 12;
const FEW_VALUES = 3; // Numbers and dates with more than these get a range too.

const input = $("#where");
let opened = { field: null, loading: new AbortController() };

function quoted(text) {
  const isPlain = /^\p{L}[\p{L}\d_-]*$/u.test(text) && !/^(and|or|not)$/i.test(text);
  return isPlain ? text : `'${text.replaceAll("'", "''")}'`;
}

const literal = ({ text, number, boolean, date }) =>
  text === undefined ? String(number ?? boolean ?? date) : quoted(text);

/** The current filter, narrowed by one more condition. */
function narrowed(condition) {
  const { where } = current();
  if (!where || where.endsWith(condition)) return where || condition;
  return `${/\bor\b/i.test(where) ? `(${where})` : where} and ${condition}`;
}

function valueButton(field, { value, records }) {
  const text = valueText(field, value);
  const onclick = () => go({ where: narrowed(`${quoted(field)} = ${literal(value)}`) });
  return element(
    "button",
    { onclick, title: text },
    element("bdi", {}, text),
    element("span", {}, records.toLocaleString("en")),
  );
}

/** It starts a condition in the box, with the bound selected for the user to type over. */
function boundButton(field, label, sign, value) {
  function onclick() {
    const bound = literal(value).replace(/T.*/, "");
    input.value = narrowed(`${quoted(field)} ${sign} ${bound}`);
    input.focus();
    input.setSelectionRange(input.value.length - bound.length, input.value.length);
  }
  return element("button", { onclick }, element("bdi", {}, label), element("span", {}, valueText(field, value)));
}

/** List a field's values among the records that pass the filter. With null, list none. */
async function openField(field) {
  opened.loading.abort();
  const { signal } = (opened = { field, loading: new AbortController() }).loading;
  for (const button of $$("#fields button")) button.setAttribute("aria-expanded", button.value === field);
  let rows = [];
  try {
    const asked = { fields: [field], filter: filterOf(current()), limit: MOST_VALUES };
    const { values = [], min, max, more } = field ? (await call("Facets", asked, signal)).facets[0] : {};
    rows = values.map((one) => valueButton(field, one));
    if (min && (more || values.length > FEW_VALUES)) {
      rows.unshift(boundButton(field, "At least…", ">=", min), boundButton(field, "At most…", "<=", max));
    }
    if (field && !rows.length) rows = [element("p.help", {}, "No picture that passes the filter has it.")];
  } catch (error) {
    if (error.code !== INVALID) rows = [element("p.help", {}, error.message)];
  }
  await clickEnded();
  if (!signal.aborted) $("#values").replaceChildren(...rows);
}

function startCondition(field) {
  input.value = narrowed(`${quoted(field)} = `);
  input.focus();
}

/** The user's own fields come first. Without facets to list its values, a field starts a condition in the box. */
export function offerFields(fields, hasFacets) {
  const names = [...new Set(fields.map(({ name }) => name))].sort((a, b) => BUILT_IN.indexOf(a) - BUILT_IN.indexOf(b));
  const button = (name) => {
    const onclick = () => (hasFacets ? openField(opened.field === name ? null : name) : startCondition(name));
    return element(BUILT_IN.includes(name) ? "button.chip" : "button.chip.own", { value: name, onclick }, name);
  };
  $("#fields").replaceChildren(...names.map(button));
  openField(null);
}

/** Show the filter's error or notices beside it, whichever section is open. */
export async function checkFilter(state, signal) {
  if (opened.field) openField(opened.field);
  const { notices = [], error } = state.where
    ? await call("Count", { filter: filterOf(state) }, signal).catch((error) => ({ error }))
    : {};
  await clickEnded();
  if (signal.aborted) return;
  const isWrong = error?.code === INVALID;
  const sentence = (text) => element("p", {}, text[0].toUpperCase() + text.slice(1));
  input.setAttribute("aria-invalid", isWrong);
  $("#where-notices").replaceChildren(...(isWrong ? [error.message] : notices).map(sentence));
}
