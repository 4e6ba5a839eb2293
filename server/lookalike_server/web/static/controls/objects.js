// Marks on the objects of the first example. A click on one searches by that object alone.

import { call } from "../api.js";
import { element, styleOver } from "../dom.js";
import { sourceOf } from "../pictures/uploads.js";
import { current, link } from "../state.js";
import { boxText } from "../text.js";

let last = { key: "", objects: [] };

async function objectsOf(id, signal) {
  const key = JSON.stringify([current().collection, id]);
  if (key !== last.key) {
    const { objects } = await call("Search", { examples: [await sourceOf(id)], k: 1, eachObject: true }, signal);
    last = { key, objects: objects.filter(({ kind }) => kind !== "whole") };
  }
  return last.objects;
}

/** An element to lay over a frame that shows the whole picture. */
export async function objectMarks(picture, signal) {
  const marks = (await objectsOf(picture.id, signal)).map(({ box, kind }, place) => {
    const isChosen = boxText(box) === current().region;
    const label = isChosen
      ? "Search by the whole picture"
      : `Search by ${kind === "object" ? `object ${place + 1}` : `the ${kind}`}`;
    const attributes = { "aria-label": label, title: label, "aria-current": String(isChosen) };
    const mark = link({ region: isChosen ? "" : boxText(box) }, "a", attributes);
    return element("span", { style: styleOver(box, picture) }, mark);
  });
  return element("div.fitted.objects", { style: { "--ratio": picture.width / picture.height } }, marks);
}
