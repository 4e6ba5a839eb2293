// Requests to the server, with the API key that it may ask for.

import { $ } from "./dom.js";

let asking = null;

function askForKey(wasRefused) {
  asking ??= new Promise((resolve, reject) => {
    const [dialog, field] = [$("#unlock"), $("#key")];
    $("#refused").hidden = !wasRefused;
    field.value = "";
    dialog.onclose = () => {
      asking = null;
      if (!field.value || !field.checkValidity()) return reject(new Error("This server needs an API key."));
      sessionStorage.setItem("key", field.value);
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

export async function request(url, options) {
  for (;;) {
    const key = sessionStorage.getItem("key");
    const headers = { ...options.headers, "x-requested-with": "lookalike", ...(key && { authorization: `Bearer ${key}` }) };
    const response = await fetch(url, { ...options, headers }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server can't be reached.");
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const reply = await response.json().catch(() => null); // A proxy answers in its own way.
      throw told(reply?.error ?? { message: `the server answered ${response.status}` });
    }
    if (key === sessionStorage.getItem("key")) await askForKey(key !== null);
  }
}

function told({ code, message }) {
  return Object.assign(new Error(message[0].toUpperCase() + message.slice(1)), { code });
}

function post(method, message, signal) {
  const headers = { "content-type": "application/json" };
  return request(`api/${method}`, { method: "POST", headers, body: JSON.stringify(message), signal });
}

export async function call(method, message, signal) {
  return (await post(method, message, signal)).json();
}

export async function* stream(method, message, signal) {
  const response = await post(method, message, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const reply of lines.map((line) => JSON.parse(line))) {
      if (reply.error) throw told(reply.error);
      yield reply;
    }
  }
}

export function thumbnailUrl(id, width, height) {
  const side = (length) => Math.max(1, Math.round(length));
  return `thumbnail?${new URLSearchParams({ id, width: side(width), height: side(height) })}`;
}

/** The file in an Image message. */
export function blobOf(image) {
  const text = atob(image.data);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Blob([bytes], { type: image.format.replace("FORMAT_", "image/").toLowerCase() });
}
