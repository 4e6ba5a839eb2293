// "Save all": the first results, in the current view, as one ZIP file. Browsing goes on meanwhile.

import { mayPass, reasonOf } from "../api.js";
import { $, announce, element } from "../dom.js";
import { download, fileOf } from "../pictures/files.js";
import { MOST_BYTES, Zip } from "../pictures/zip.js";
import { current } from "../state.js";
import { counted } from "../text.js";

async function saveAll(results, view, count, longSide) {
  const saving = new AbortController();
  const { signal } = saving;
  const stop = element("button.link", { onclick: () => saving.abort("Stopped.") }, "Stop");
  // Every request goes to the chosen collection, where the same ids would be other pictures.
  const keepToCollection = () =>
    current().collection === results.state.collection || saving.abort("Stopped, since the collection was changed.");
  for (const type of ["visit", "popstate"]) addEventListener(type, keepToCollection, { signal });
  const [zip, problems] = [new Zip(), []];
  $("#save-all").disabled = true;
  try {
    announce("Saving…", stop);
    await results.atLeast(count, signal);
    const items = results.items.slice(0, count);
    for (const [place, item] of items.entries()) {
      announce(`Saving ${place + 1} of ${items.length}…`, stop);
      try {
        await zip.add(await fileOf(item, view, longSide, signal));
      } catch (error) {
        if (signal.aborted || mayPass(error)) throw error;
        problems.push(`${item.id}: ${reasonOf(error)}`);
      }
      if (zip.bytes > MOST_BYTES) throw new Error("The file would be over 2 GB: save fewer or smaller pictures.");
    }
  } catch (error) {
    return announce(`Nothing was saved. ${signal.aborted ? signal.reason : error.message}`);
  } finally {
    saving.abort();
    $("#save-all").disabled = false;
  }
  if (zip.count) download(zip.toBlob(), "pictures.zip");
  const outcome = `Saved ${counted(zip.count, "picture")}${problems.length ? `, and left out ${problems.length}:` : "."}`;
  announce([outcome, ...problems].join("\n"));
}

/** Ask how many results to save, with `count` as the suggestion, and how large. */
export function offerToSaveAll(results, view, count, signal) {
  const [dialog, howMany, howLarge] = [$("#saving"), $("#saving-count"), $("#saving-side")];
  howMany.value = Math.min(count, howMany.max);
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && saveAll(results, view, howMany.valueAsNumber, Number(howLarge.value));
  signal.addEventListener("abort", () => dialog.close(""));
  dialog.showModal();
}
