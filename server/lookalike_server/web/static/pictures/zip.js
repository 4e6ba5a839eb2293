// A ZIP archive of files that are compressed already, and so are stored as they are. Browsers have no call for it.

export const MOST_BYTES = 2 ** 31; // Well within the format's offsets of 32 bits.
const VERSION = 20;
const UTF8_NAMES = 0x800;

const u16 = (...numbers) => numbers.flatMap((number) => [number & 255, (number >> 8) & 255]);
const u32 = (...numbers) => numbers.flatMap((number) => u16(number, number >>> 16));

/** The bytes of a file's CRC-32, which gzip writes before the last four of its own. */
async function checksum(file) {
  const packed = await new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
  return new Uint8Array(packed.slice(-8, -4));
}

function dosTime(now) {
  const time = (now.getHours() << 11) | (now.getMinutes() << 5) | (now.getSeconds() >> 1);
  return u16(time, ((now.getFullYear() - 1980) << 9) | ((now.getMonth() + 1) << 5) | now.getDate());
}

export class Zip {
  bytes = 0;
  #entries = [];
  #directory = [];
  #names = new Set();

  /** A name that is taken, in any letter case, gets a number. */
  #freeName(wanted) {
    let name = wanted;
    for (let count = 2; this.#names.has(name.toLowerCase()); count++)
      name = wanted.replace(/(?=\.\w+$)/, ` (${count})`);
    this.#names.add(name.toLowerCase());
    return new TextEncoder().encode(name);
  }

  async add(file) {
    const name = this.#freeName(file.name);
    const facts = [
      ...u16(VERSION, UTF8_NAMES, 0),
      ...dosTime(new Date()),
      ...(await checksum(file)),
      ...u32(file.size, file.size),
      ...u16(name.length, 0),
    ];
    const header = Uint8Array.from([...u32(0x04034b50), ...facts, ...name]);
    const listing = [...u32(0x02014b50), ...u16(VERSION), ...facts, ...u16(0, 0, 0), ...u32(0, this.bytes), ...name];
    this.#entries.push(header, file);
    this.#directory.push(Uint8Array.from(listing));
    this.bytes += header.length + file.size;
  }

  get count() {
    return this.#directory.length;
  }

  toBlob() {
    const directory = new Blob(this.#directory);
    const end = [
      ...u32(0x06054b50),
      ...u16(0, 0, this.count, this.count),
      ...u32(directory.size, this.bytes),
      ...u16(0),
    ];
    return new Blob([...this.#entries, directory, Uint8Array.from(end)], { type: "application/zip" });
  }
}
