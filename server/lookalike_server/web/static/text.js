// Ids, counts and metadata as people read them.

export const nameOf = (id) => id.split(/[/\\]/).at(-1) || id;
export const counted = (count, noun) => `${Number(count).toLocaleString("en")} ${noun}${count == 1 ? "" : "s"}`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const boxText = ({ x, y, width, height }) => [x, y, width, height].join();

export function fileSize(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** The text for a field's Value message. */
export function valueText(field, { text, number, boolean, tags, numbers, date }) {
  if (field === "bytes" && number) return fileSize(number);
  const list = tags?.tags ?? numbers?.numbers;
  return String(text ?? number ?? boolean ?? list?.join(", ") ?? date.replace(/T00:00:00Z|Z/, "").replace("T", " "));
}
