// Requests to the server, for the chosen collection.

import { UNAUTHENTICATED, askForKey, currentKey } from "./keys.js";
import { current } from "./state.js";
import { capitalised } from "./text.js";

// gRPC's status codes, which the server's errors carry.
export const [INVALID, NOT_FOUND, EXHAUSTED, UNAVAILABLE] = [3, 5, 8, 14];

/** Whether the same request may succeed later. */
export const mayPass = (error) => [EXHAUSTED, UNAVAILABLE, UNAUTHENTICATED].includes(error.code);

export function errorOf({ code, message }) {
  return Object.assign(new Error(capitalised(message)), { code });
}

/** An error about one picture, without the id that would push the reason out of sight. */
export function reasonOf({ code, message }) {
  if (code !== NOT_FOUND) return message;
  return message
    .replace(/^The file of (['"]).*\1 /s, "The file ")
    .replace(/^No picture has .*/s, "No longer in the index");
}

/** For a reply that came from a proxy. */
function proxyError({ status }) {
  if (status === 413) return { message: "the proxy in front of the server refuses so large a request" };
  return { code: status >= 500 ? UNAVAILABLE : undefined, message: `the server answered ${status}` };
}

export async function request(url, options) {
  for (;;) {
    const key = currentKey();
    // The server knows its own page by x-requested-with, where a proxy hides the page's host.
    const headers = {
      ...options.headers,
      "x-requested-with": "lookalike",
      ...(key && { authorization: `Bearer ${key}` }),
    };
    const response = await fetch(url, { ...options, headers }).catch((error) => {
      throw options.signal?.aborted ? error : errorOf({ code: UNAVAILABLE, message: "the server can't be reached." });
    });
    if (response.ok || response.status === 304) return response;
    if (response.status !== 401) {
      const reply = await response.json().catch(() => null);
      throw errorOf(reply?.error?.message ? reply.error : proxyError(response));
    }
    if (key === currentKey()) await askForKey();
  }
}

/** A relative URL, so that the page works under any path. */
export function urlFor(path, parameters = {}) {
  const { collection } = current();
  const query = String(new URLSearchParams({ ...parameters, ...(collection && { collection }) }));
  return query ? `${path}?${query}` : path;
}

function post(method, message, signal) {
  const headers = { "content-type": "application/json" };
  return request(urlFor(`api/${method}`), { method: "POST", headers, body: JSON.stringify(message), signal });
}

export async function call(method, message, signal) {
  return (await post(method, message, signal)).json();
}

export async function* stream(method, message, signal) {
  const response = await post(method, message, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done;) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const reply of lines.map((line) => JSON.parse(line))) {
      if (reply.error) throw errorOf(reply.error);
      yield reply;
    }
  }
}

/** The file in an Image message. */
export function blobOf(image) {
  const text = atob(image.data);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Blob([bytes], { type: image.format.replace("FORMAT_", "image/").toLowerCase() });
}
