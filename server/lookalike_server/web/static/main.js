// Starts the page, and shows the section and the dialog that the state asks for whenever it changes.
//
// The page is plain modules with no build step. The state (state.js) lives in the URL's fragment. controls/ has the
// search box and the side panel, which change it. sections/ has a module for each tab, dialogs/ has Details, the
// comparison and "Save all", and pictures/ has views, lazy loading, cards, uploads and files to save.

import { clickEnded } from "./clicks.js";
import { offerCollection } from "./controls/collections.js";
import { offerArranging, showFieldError, showState } from "./controls/inputs.js";
import { showDialog } from "./dialogs/dialog.js";
import { $, dismissMessage, failure, showMore } from "./dom.js";
import { UNAUTHENTICATED, askAgain } from "./keys.js";
import { setTabStop } from "./pictures/keyboard.js";
import { TOP, currentPlace, enterPlace, isOutOfReach, leavePlace, restorePlace, savedPlace } from "./places.js";
import { resultsFor, searchKey } from "./results.js";
import * as collage from "./sections/collage.js";
import * as duplicates from "./sections/duplicates.js";
import * as grid from "./sections/grid.js";
import * as matches from "./sections/matches.js";
import { current, firstExample, fragmentFor } from "./state.js";
import { nameOf } from "./text.js";

// Each module's `render(state, results, signal)` gives `content`, and perhaps a `summary`, a function `more`
// that adds to it and tells whether more is left, a function `save`, and `findingsOf` for a comparison.
const SECTIONS = new Map([
  ["collage", { title: "Collage", section: collage }],
  ["duplicates", { title: "Duplicates", section: duplicates }],
  ["match", { title: "Is this a copy?", section: matches }],
]);

const stage = $("#results");
let showing = new AbortController();
let shown = {};

async function render(state, results, signal) {
  const { section = grid } = SECTIONS.get(state.tab) ?? {};
  try {
    return (await Promise.all([section.render(state, results, signal), offerCollection()]))[0];
  } catch (error) {
    return { error, content: [failure(error, error.field ? null : () => showSection({ anew: true }))] };
  }
}

/** What was there stays, dimmed, until what follows it is ready. */
async function showSection({ returning = false, anew = false } = {}) {
  showing.abort();
  const { signal } = (showing = new AbortController());
  const [state, before] = [current(), shown];
  const key = searchKey(state);
  const staysPut = key === before.key && state.tab === before.tab;
  const place = (returning && savedPlace()) || (staysPut ? currentPlace() : TOP);
  askAgain();
  dismissMessage();
  stage.setAttribute("aria-busy", true);
  const results = resultsFor(state, !anew && (returning || key === before.key));
  const rendering = render(state, results, signal);
  shown = { key, tab: state.tab, fragment: fragmentFor({}), results, rendering };
  await clickEnded();
  if (!signal.aborted) showState(state, signal);
  let { summary = "", content, more, error } = await rendering;
  await clickEnded();
  if (signal.aborted) return;

  const { title } = SECTIONS.get(state.tab) ?? results;
  const hadFocus = stage.contains(document.activeElement);
  stage.replaceChildren(...content);
  $("#title").textContent = title;
  $("#summary").textContent = summary;
  document.title = `${firstExample(state) ? `Like ${nameOf(firstExample(state))}` : title} · Lookalike`;
  showFieldError(error);
  offerArranging(state);
  try {
    while (more && isOutOfReach(place)) if (!(await more())) more = null;
  } catch {
    // "Show more" tries again, and says what went wrong.
  }
  if (signal.aborted) return;
  if (more) stage.append(showMore(more, signal));
  setTabStop();
  restorePlace(place, hadFocus);
  enterPlace();
  stage.setAttribute("aria-busy", false);
}

function show(options) {
  const hasDialog = Boolean(current().details || $("#details").open);
  const isShown = stage.getAttribute("aria-busy") === "false";
  leavePlace();
  if (!hasDialog || fragmentFor({}) !== shown.fragment) showSection(options);
  else if (isShown) enterPlace();
  if (hasDialog) showDialog(current(), shown);
}

/** It waits for the section, since the press may have ended the typing of another size. */
async function save() {
  (await shown.rendering).save?.();
}

$("#download").onclick = $("#save-all").onclick = save;
addEventListener("visit", () => show());
addEventListener("popstate", () => show({ returning: true }));
addEventListener("key", async () => {
  const { rendering } = shown;
  if ((await rendering).error?.code === UNAUTHENTICATED && rendering === shown.rendering) showSection();
});
show({ returning: true });
