// The large dialog, which is part of the state: Back closes it, and a bookmark opens it.

import { $, element, failure, iconButton } from "../dom.js";
import { current, go } from "../state.js";
import { renderComparison } from "./comparison.js";
import { renderDetails } from "./details.js";

const dialog = $("#details");
let showing = new AbortController();

/** `behind` has the `results` and the `rendering` of the section behind the dialog. */
export async function showDialog(state, behind) {
  showing.abort();
  const { signal } = (showing = new AbortController());
  if (!state.details) return dialog.close();
  const body = element("div.body");
  dialog.className = state.beside ? "comparison" : "";
  dialog.replaceChildren(
    iconButton("close", "Close", () => dialog.close()),
    body,
  );
  dialog.showModal();
  try {
    body.append(...(await (state.beside ? renderComparison : renderDetails)(state, behind, signal)));
  } catch (error) {
    body.append(failure(error, () => showDialog(current(), behind)));
  }
}

dialog.onclick = ({ target }) => void (target === dialog && dialog.close()); // Only its backdrop is left uncovered.
dialog.onclose = () => {
  if (dialog.open || !current().details) return;
  showing.abort();
  if (history.state?.opensDialog) history.back();
  else go({}, { replace: true });
};
