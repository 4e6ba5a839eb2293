// The user's own pictures: dropped, pasted or picked. They are sent with each search and never stored.

import { blobOf, call } from "./api.js";
import { $ } from "./dom.js";
import { go, searchingBy } from "./state.js";

const LARGEST_BYTES = 64 * 2 ** 20;
const PREVIEW = { shapes: [{ size: { width: 320, height: 320 } }], format: "FORMAT_JPEG" };

export const uploads = new Map();

class Upload {
  #source;
  #preview;

  constructor(file) {
    this.file = file;
  }

  source() {
    return (this.#source ??= new Promise((resolve, reject) => {
      if (this.file.size > LARGEST_BYTES) throw new Error(`${this.file.name} is over 64 MiB: send a smaller copy.`);
      const reader = new FileReader();
      reader.onload = () => resolve({ image: reader.result.split("base64,")[1] ?? "" });
      reader.onerror = () => reject(new Error(`${this.file.name} can't be read.`));
      reader.readAsDataURL(this.file);
    }));
  }

  /** The server makes it, since it reads formats that browsers don't. */
  async preview(signal) {
    this.#preview ??= await call("Crop", { source: await this.source(), options: PREVIEW }, signal);
    return { blob: blobOf(this.#preview.crops[0].image) };
  }
}

function searchBy(files) {
  const sent = [...files].map((file) => {
    const name = Math.random().toString(36).slice(2, 10);
    uploads.set(name, new Upload(file));
    return name;
  });
  if (sent.length) go(searchingBy({ sent }));
}

export function acceptUploads() {
  const [chooser, veil] = [$("#file"), $("#dropping")];
  $("#pick").onclick = () => chooser.click();
  chooser.onchange = () => {
    searchBy(chooser.files);
    chooser.value = "";
  };
  addEventListener("paste", (event) => searchBy(event.clipboardData.files));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    veil.hidden = false;
  });
  veil.ondragleave = () => (veil.hidden = true);
  addEventListener("drop", (event) => {
    veil.hidden = true;
    if (event.dataTransfer.files.length) event.preventDefault();
    searchBy(event.dataTransfer.files);
  });
}
