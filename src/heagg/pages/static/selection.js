// The files and folders chosen so far, by their paths. A folder's entry is null.

import { call } from "./api.js";

const LIST_BYTES = 2 ** 27 + 1; // enough to show that a list is past its limit

export class Selection extends Map {
  addFiles(files) {
    const picked = [...files].map((file) => [file.webkitRelativePath || file.name, file]);
    this.#add(picked);
  }

  async addDropped(items) {
    const entries = items.map((item) => item.webkitGetAsEntry()); // they vanish at the first await
    const found = [];
    for (const entry of entries) await walk(entry, entry.name, found);
    this.#add(found);
  }

  // A path chosen twice may be two people's photos, so neither silently stands for the other.
  #add(found) {
    const all = new Map(this);
    for (const [path, file] of found) {
      const known = all.get(path);
      if (known && (known.size !== file?.size || known.lastModified !== file.lastModified)) {
        throw new Error(`two different files are named ${path}; enrol them one after the other`);
      }
      all.set(path, file);
    }
    for (const [path, file] of all) this.set(path, file);
  }

  // Who is in it, by the rules of `heagg enroll`.
  async members() {
    const sizes = Object.fromEntries([...this].map(([path, file]) => [path, file?.size ?? null]));
    const lists = {};
    for (const [path, file] of this) {
      if (file && /^[^/]*\.[ct]sv$/i.test(path)) lists[path] = await base64(file.slice(0, LIST_BYTES));
    }
    return call("listing", { sizes, lists });
  }
}

async function walk(entry, path, found) {
  if (entry.isFile) return found.push([path, await new Promise((...done) => entry.file(...done))]);
  found.push([path, null]);
  const reader = entry.createReader();
  // A reader gives a folder's entries a hundred at a time.
  for (let some; (some = await new Promise((...done) => reader.readEntries(...done))).length; ) {
    for (const child of some) await walk(child, `${path}/${child.name}`, found);
  }
}

function base64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}
