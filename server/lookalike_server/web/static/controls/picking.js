// Dropping, pasting and picking the user's own pictures.

import { $, announce, isTextBox } from "../dom.js";
import { addUpload } from "../pictures/uploads.js";
import { current, go, searchingBy } from "../state.js";

const [chooser, veil] = [$("#file"), $("#dropping")];

/** The search changes only once a file has proved to be a picture. */
async function searchBy(files) {
  if (!files.length) return;
  const [sent, problems] = [[], []];
  announce(`Reading ${files.length > 1 ? `${files.length} files` : files[0].name}…`);
  for (const file of files) {
    try {
      sent.push(await addUpload(file));
    } catch (error) {
      problems.push(`Can't search by ${file.name}. ${error.message}`);
    }
  }
  if (sent.length) go(searchingBy({ sent, tab: current().tab === "match" ? "match" : "pictures" }));
  announce(problems.join("\n"));
}

/** Spreadsheets and word processors copy a picture of the text along with it. */
function isText({ clipboardData: { types }, target }) {
  return types.includes("text/plain") && (isTextBox(target) || types.includes("text/html"));
}

$("#pick").onclick = () => chooser.click();
chooser.onchange = () => {
  searchBy([...chooser.files]);
  chooser.value = "";
};
addEventListener("paste", (event) => isText(event) || searchBy([...event.clipboardData.files]));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  veil.hidden = false;
});
veil.ondragleave = () => (veil.hidden = true);
addEventListener("drop", (event) => {
  veil.hidden = true;
  if (event.dataTransfer.files.length) event.preventDefault();
  searchBy([...event.dataTransfer.files]);
});
