// The dialog for one picture: a larger view, its metadata and colours, and its thumbnail's URL.

import { call, request, thumbnailUrl } from "./api.js";
import { swatch } from "./controls.js";
import { $, element, fileSize, iconButton, nameOf } from "./dom.js";
import { frame, sizeFor, thumbnail } from "./pictures.js";
import { go, searchingBy } from "./state.js";

function valueText(field, { text, number, tags, date }) {
  if (field === "bytes" && number) return fileSize(number);
  return String(text ?? number ?? tags?.tags.join(", ") ?? date.replace("T", " ").replace("Z", ""));
}

function factsOf({ id, metadata, featureDistances = {} }) {
  const facts = [
    ["id", id],
    ...Object.keys(metadata).sort().map((field) => [field, valueText(field, metadata[field])]),
    ...Object.entries(featureDistances).map(([name, distance]) => [`${name} distance`, distance.toFixed(3)]),
  ];
  return element("dl", {}, facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
}

export async function showDetails(item) {
  const { id } = item;
  const dialog = $("#details");
  const closing = new AbortController();
  const { signal } = closing;
  const size = sizeFor(item.width / item.height, Math.min(item.height, 720));
  const palette = element("div.palette");
  const address = element("input", { readonly: "", "aria-label": "Thumbnail URL", onfocus: () => address.select() });
  dialog.replaceChildren(
    iconButton("close", "Close", () => dialog.close()),
    frame(() => thumbnail(id, size, signal), signal),
    element(
      "div.about",
      {},
      element("h2", { id: "details-name" }, nameOf(id)),
      factsOf(item),
      element("h3", {}, "Search by one of its colours"),
      palette,
      element("h3", {}, "Thumbnail URL"),
      address,
    ),
  );
  dialog.onclose = () => closing.abort();
  dialog.showModal();

  async function addPalette() {
    const searchBy = (color) => () => (dialog.close(), go(searchingBy({ color: [color] })));
    const { swatches } = await call("Palette", { source: { id }, count: 6 }, signal);
    palette.append(...swatches.map(({ color }) => swatch(color, `Search by ${color}`, searchBy(color))));
  }
  async function addAddress() {
    const head = await request(thumbnailUrl(id, 400, 300), { method: "HEAD", cache: "no-store", signal });
    address.value = new URL(head.headers.get("content-location"), head.url);
  }
  await Promise.allSettled([addPalette(), addAddress()]); // Where they fail, the picture says why.
}
