// The choice of collection, and offering only what the chosen one can do.

import { call } from "../api.js";
import { $, $$, element } from "../dom.js";
import { current, go, known, startingAgain } from "../state.js";
import { offerFields } from "./filter.js";
import { offerTyping } from "./query.js";
import { offerWeights } from "./weights.js";

/** Listed among the features unless the index is published. Facets, relationships and copies need it. */
export const FOLDER = ":folder";

const choice = $("#collection");
let offered = null;

async function listCollections(chosen) {
  const { collections } = await call("ListCollections", {});
  const names = [...new Set([...collections.map(({ name }) => name), chosen].filter(Boolean))];
  const shown = chosen || (collections.find(({ isDefault }) => isDefault)?.name ?? "");
  if (!shown) names.unshift(""); // The default one has been dropped, so the visitor must choose.
  if (chosen !== current().collection) return;
  choice.replaceChildren(...names.map((name) => element("option", { selected: name === shown }, name)));
  choice.hidden = names.length < 2;
}

async function offer(collection) {
  const [info] = await Promise.all([call("Info", {}), listCollections(collection)]);
  const features = new Set(info.features.map(({ name }) => name));
  if (!info.published) features.add(FOLDER);
  if (collection !== current().collection) return features;
  for (const part of $$("[data-needs]")) part.hidden = !part.dataset.needs.split(" ").every((one) => features.has(one));
  known.features = features;
  offerTyping(features);
  offerWeights(info.features);
  offerFields(info.fields, features.has(FOLDER));
  return features;
}

/** Set the controls up for the current collection, once. Gives the names of its features. */
export function offerCollection() {
  const { collection } = current();
  if (offered?.collection !== collection) {
    const own = (offered = { collection, features: offer(collection) });
    own.features.catch(() => own === offered && (offered = null));
  }
  return offered.features;
}

choice.onchange = () => go(startingAgain(choice.value));
