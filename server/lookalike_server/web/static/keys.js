// The API key: asked for once however many requests need it, and kept until the tab closes.

import { $, announce, element } from "./dom.js";

export const UNAUTHENTICATED = 16; // The status code of gRPC.

let asking = null;
let wasDeclined = false;

const needsKey = () => Object.assign(new Error("This server needs an API key."), { code: UNAUTHENTICATED });

/** Throws once the user has declined to give a key, until `askAgain`. */
export function currentKey() {
  if (wasDeclined) throw needsKey();
  return sessionStorage.getItem("key");
}

export function askAgain() {
  if (wasDeclined) announce("");
  wasDeclined = false;
}

function decline() {
  wasDeclined = true;
  const onclick = () => (askAgain(), askForKey().catch(() => {}));
  announce(needsKey().message, element("button.link", { onclick }, "Enter a key"));
}

export function askForKey() {
  return (asking ??= new Promise((resolve, reject) => {
    const [dialog, field] = [$("#unlock"), $("#key")];
    $("#refused").hidden = sessionStorage.getItem("key") === null;
    field.value = dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      if (!dialog.returnValue) {
        decline();
        return reject(needsKey());
      }
      sessionStorage.setItem("key", field.value);
      resolve();
      dispatchEvent(new Event("key"));
    };
    dialog.showModal();
  }));
}
