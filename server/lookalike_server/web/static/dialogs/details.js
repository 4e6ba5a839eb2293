// One picture, large and in the current view, with its download, URL, colours and metadata.

import { call, reasonOf, request } from "../api.js";
import { FOLDER, offerCollection } from "../controls/collections.js";
import { swatch } from "../controls/colors.js";
import { element } from "../dom.js";
import { download, fileOf, formatFor } from "../pictures/files.js";
import { frame } from "../pictures/frames.js";
import { allowRegions, searchingByPicture } from "../pictures/regions.js";
import { isUpload, recordOf, sourceOf } from "../pictures/uploads.js";
import { ORIGINAL, focusOf, preview, sizeOf, thumbnailUrl, viewOf } from "../pictures/views.js";
import { productOf, regionOf } from "../results.js";
import { firstExample, go, link, searchingBy } from "../state.js";
import { nameOf, valueText } from "../text.js";

const HEIGHT = 720;
const LONGEST_SIDE = 16_000;
const TITLES = { original: "picture", crop: "crop", heat: "heat map", cutout: "cut-out", relations: "drawing" };

function factsOf({ id, metadata }, distances = {}) {
  const facts = [
    ...(isUpload(id) ? [] : [["id", id]]),
    ...Object.keys(metadata)
      .sort()
      .map((field) => [field, valueText(field, metadata[field])]),
    ...Object.entries(distances).map(([name, distance]) => [`${name} distance`, distance.toFixed(3)]),
  ];
  return element(
    "dl",
    {},
    facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]),
  );
}

/** The URL with its signature, if the server has keys. "If-None-Match: *" spares the server the drawing. */
async function signedUrl(url, signal) {
  const head = await request(url, { method: "HEAD", headers: { "if-none-match": "*" }, cache: "no-store", signal });
  return new URL(head.headers.get("content-location"), head.url).href;
}

/** The controls that save the view at a chosen size, and give its URL at that size. */
function savingOf(picture, view, signal) {
  const side = element("input", { type: "number", min: 1, max: LONGEST_SIDE, placeholder: "Full size" });
  const [size, problem] = [element("span.help"), element("p.error", { role: "alert" })];
  const button = element("button.primary", { onclick: save }, "Download");
  const address = element("input", { readonly: "", onfocus: () => address.select() });
  const addressField = element("label.address", {}, "URL", address);
  async function save() {
    if (!side.reportValidity()) return;
    [button.disabled, problem.textContent] = [true, ""];
    await fileOf(picture, view, Number(side.value), signal).then(
      download,
      (error) => (problem.textContent = reasonOf(error)),
    );
    button.disabled = false;
  }
  async function update() {
    if (!side.checkValidity()) return;
    const chosen = side.value;
    const pixels = sizeOf(picture, view, Number(chosen));
    size.textContent = pixels.join(" × ");
    addressField.hidden = !thumbnailUrl(picture, view, [1, 1], "png");
    if (addressField.hidden) return;
    address.value = "";
    const url = thumbnailUrl(picture, view, pixels, await formatFor(picture, view, signal));
    address.placeholder = url ? "" : "Only up to 4,096 pixels";
    const signed = url ? await signedUrl(url, signal) : "";
    if (chosen === side.value) address.value = signed;
  }
  side.oninput = () => update().catch(() => {}); // The picture itself says what is wrong.
  side.onkeydown = ({ key }) => void (key === "Enter" && save());
  side.oninput();
  const row = element("div.tools", {}, element("label.field", {}, "Long side", side), size);
  return [
    element("h3", {}, `Save this ${TITLES[view.show]}`),
    element("div.saving", {}, row, button, problem, addressField),
  ];
}

function searchesOf(picture, view, features, signal) {
  const { id } = picture;
  const palette = element("div.palette", { role: "group", "aria-label": "Its colours" });
  const colorButton = ({ color }) => swatch(color, `Search by ${color}`, () => go(searchingBy({ color: [color] })));
  sourceOf(id)
    .then((source) => call("Palette", { source, count: 6 }, signal))
    .then(
      ({ swatches }) => palette.append(...swatches.map(colorButton)),
      () => {},
    );
  const whole = link({ details: id, show: "original" }, "a.link", {}, "Show the whole picture");
  const hint =
    view.show === "crop" ? [whole, " to search by a part of it."] : "Drag a box on the picture to search by that part.";
  const links = [
    link(searchingByPicture(id), "a.button", {}, "Find similar"),
    features.has(FOLDER) && link({ ...searchingByPicture(id), tab: "match" }, "a.button", {}, "Is this a copy?"),
  ];
  return [element("h3", {}, "Search by it"), element("div.tools", {}, links), element("p.help", {}, hint), palette];
}

/** An element that gets the parts that `load` gives, or else the reason why there are none. */
function later(load) {
  const holder = element("div");
  load().then(
    (parts) => holder.append(...parts),
    (error) => holder.append(element("p.error", {}, reasonOf(error))),
  );
  return holder;
}

async function textOf({ id }, signal) {
  const { lines, truncated } = await call("Ocr", { source: await sourceOf(id) }, signal);
  if (!lines.length) return [];
  const attributes = { readonly: "", rows: Math.min(lines.length + 1, 8), dir: "auto", "aria-label": "Its text" };
  const box = element("textarea", attributes, lines.map(({ text }) => text).join("\n"));
  return [element("h3", {}, truncated ? "Its text, without the smallest print" : "Its text"), box];
}

/** The results show a product once, so this is where its other photos are. */
async function otherPhotosOf(picture, signal) {
  const filter = { equals: { field: "product", value: picture.metadata.product } };
  const { records } = await call("List", { filter }, signal);
  const others = records.filter((one) => one.id !== picture.id && productOf(one) === productOf(picture));
  const photo = (one) =>
    link(
      { details: one.id },
      "a",
      { "aria-label": `Open ${nameOf(one.id)}` },
      frame(() => preview(one, ORIGINAL, 80, signal), signal),
    );
  return others.length ? [element("h3", {}, "Other photos of it"), element("div.photos", {}, others.map(photo))] : [];
}

export async function renderDetails(state, { results, rendering }, signal) {
  const id = state.details;
  const [record, features] = await Promise.all([
    recordOf(id, signal),
    offerCollection(),
    state.tab === "pictures" && rendering,
  ]);
  const hit = results.items.find((item) => item.id === id);
  const picture = { ...hit, ...record };
  const view = state.tab === "pictures" ? viewOf(state, features) : ORIGINAL;
  const isWhole = view.show !== "crop";
  const box = isWhole && id === firstExample(state) && regionOf(state);
  const load = async () => ({
    ...(await preview(picture, view, HEIGHT, signal)),
    outline: { box, match: focusOf(picture), whole: picture },
  });
  const shown = frame(load, signal);
  const productField = picture.metadata.product?.text;
  const about = element(
    "div.about",
    {},
    element("h2", { id: "details-name" }, nameOf(id)),
    picture.width > 0 && [...savingOf(picture, view, signal), ...searchesOf(picture, view, features, signal)],
    picture.width > 0 && features.has("ocr") && later(() => textOf(picture, signal)),
    productField && later(() => otherPhotosOf(picture, signal)),
    element("h3", {}, "About it"),
    factsOf(picture, hit?.featureDistances),
  );
  shown.classList.toggle("selectable", isWhole);
  return [isWhole ? allowRegions(shown, picture) : shown, about];
}
