// The search box, and what it searches in this collection.

import { $, applyWhenTyped, element } from "../dom.js";
import { current, go, hasExample } from "../state.js";

const box = $("#query");
const command = (options) => element("code", {}, `lookalike index ${options} --index DIR`);

export function showQuery(state) {
  box.value = state.text;
}

export function offerTyping(features) {
  const words = features.has("ocr") ? "names, tags or text" : "names and tags";
  box.placeholder = features.has("description") ? `Describe a picture, or type ${words}` : `Search ${words}`;
}

/** Says what typing searches, and how to get more. */
export function typingHelp(features) {
  const [describes, reads] = ["description", "ocr"].map((name) => features.has(name));
  const searched = [describes && "what pictures show", reads && "the text in pictures", "names", "folders", "tags"];
  return element(
    "p.help.typing",
    {},
    `Typing searches ${new Intl.ListFormat("en-GB").format(searched.filter(Boolean))}. `,
    'Write -word to leave out, "two words" for a phrase, and wed* for a start. ',
    !describes && ["To find what pictures show, by a sentence, run ", command("--quality best"), ". "],
    !reads && ["To find the text in them, run ", command("--features ocr"), "."],
  );
}

applyWhenTyped(box, () => {
  const text = box.value.trim();
  if (text !== current().text) go(hasExample({ ...current(), text }) ? { text } : { text, unlike: [] });
});
