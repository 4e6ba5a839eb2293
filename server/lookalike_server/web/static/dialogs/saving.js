// "Save all": the first results, in the current view, as one ZIP file.

import { mayPass, reasonOf } from "../api.js";
import { $, announce, element } from "../dom.js";
import { download, fileOf } from "../pictures/files.js";
import { MOST_BYTES, Zip } from "../pictures/zip.js";
import { counted, nameOf } from "../text.js";

const MOST_NAMED = 5;

async function saveAll(results, view, count, longSide, sectionSignal) {
  const saving = new AbortController();
  const signal = AbortSignal.any([saving.signal, sectionSignal]);
  const stop = element("button.link", { onclick: () => saving.abort() }, "Stop");
  const [zip, problems] = [new Zip(), []];
  try {
    await results.atLeast(count, signal);
    const items = results.items.slice(0, count);
    for (const [place, item] of items.entries()) {
      announce(`Saving ${place + 1} of ${items.length}…`, stop);
      try {
        await zip.add(await fileOf(item, view, longSide, signal));
      } catch (error) {
        if (signal.aborted || mayPass(error)) throw error;
        problems.push(`${nameOf(item.id)}: ${reasonOf(error)}`);
      }
      if (zip.bytes > MOST_BYTES) throw new Error("The file would be over 2 GB: save fewer or smaller pictures.");
    }
  } catch (error) {
    return announce(signal.aborted ? "Stopped. Nothing was saved." : `Nothing was saved. ${error.message}`);
  }
  if (zip.count) download(zip.toBlob(), "pictures.zip");
  const outcome = `Saved ${counted(zip.count, "picture")}${problems.length ? `, and left out ${problems.length}:` : "."}`;
  announce([outcome, ...problems.slice(0, MOST_NAMED)].join("\n"));
}

/** Ask how many results to save, with `count` as the suggestion, and how large. */
export function offerToSaveAll(results, view, count, signal) {
  const [dialog, howMany, howLarge] = [$("#saving"), $("#saving-count"), $("#saving-side")];
  howMany.value = Math.min(count, howMany.max);
  dialog.returnValue = "";
  dialog.onclose = () =>
    dialog.returnValue && saveAll(results, view, howMany.valueAsNumber, Number(howLarge.value), signal);
  signal.addEventListener("abort", () => dialog.close(""));
  dialog.showModal();
}
