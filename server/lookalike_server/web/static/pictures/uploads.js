// The user's own pictures. The browser keeps the latest few, so that a search outlives a reload. The server
// gets one with each request, and stores none.

import { call } from "../api.js";
import { randomName } from "../dom.js";
import { current } from "../state.js";
import { nameOf } from "../text.js";

const LARGEST_BYTES = 64 * 2 ** 20;
const KEPT_MS = 24 * 3600 * 1000;
const MOST_KEPT = 100; // As many as one search can take.

const loaded = new Map();
let database;

const outcome = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function store() {
  if (!database) {
    const opening = indexedDB.open("lookalike");
    opening.onupgradeneeded = () => opening.result.createObjectStore("uploads");
    database = outcome(opening);
  }
  return (await database).transaction("uploads", "readwrite").objectStore("uploads");
}

/** An id starts with its time, so the oldest come first. */
async function dropOld() {
  const uploads = await store();
  const ids = await outcome(uploads.getAllKeys());
  const isOld = (id, place) => parseInt(id, 36) < Date.now() - KEPT_MS || place < ids.length - MOST_KEPT;
  for (const id of ids.filter(isOld)) uploads.delete(id);
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    if (file.size > LARGEST_BYTES) throw new Error("It is over 64 MiB: send a smaller copy.");
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Error("The file can't be read."));
    reader.readAsDataURL(file);
  });
}

/** Returns the file's id. Throws unless the server, which reads more formats than browsers do, sees a picture. */
export async function addUpload(file) {
  const image = await base64Of(file);
  const { width, height } = await call("Crop", { source: { image } });
  const id = `${Date.now().toString(36)}-${randomName()}/${file.name}`;
  const upload = { id, width, height, image, metadata: { bytes: { number: file.size } } };
  loaded.set(id, upload);
  // Where the browser stores nothing, the picture serves until a reload, and `uploadOf` then says so.
  await store()
    .then((uploads) => outcome(uploads.put(upload, id)))
    .then(dropOld)
    .catch(() => {});
  return id;
}

async function uploadOf(id) {
  const upload =
    loaded.get(id) ??
    (await store()
      .then((uploads) => outcome(uploads.get(id)))
      .catch(() => null));
  if (!upload)
    throw new Error(`This browser does not hold ${nameOf(id)}. Pick it again, or remove it from the search.`);
  loaded.set(id, upload);
  return upload;
}

export const isUpload = (id) => loaded.has(id) || current().sent.includes(id);

/** The Source message for a stored or uploaded picture. */
export const sourceOf = async (id) => (isUpload(id) ? { image: (await uploadOf(id)).image } : { id });

/** The Record message of a stored picture, or its like for an uploaded one. */
export const recordOf = async (id, signal) =>
  isUpload(id) ? uploadOf(id) : (await call("Get", { id }, signal)).record;

dropOld().catch(() => {});
