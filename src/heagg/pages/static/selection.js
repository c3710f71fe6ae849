// The files and folders chosen so far, by their paths. A folder's entry is null.

const LIST_BYTES = 2 ** 26; // in base64, the lists must fit into one request

const top = (path) => path.split("/")[0];

// Each way of adding gives the names of the files and folders that it has replaced.
export class Selection extends Map {
  addFiles(files) {
    return this.#add([...files].map((file) => [file.webkitRelativePath || file.name, file]));
  }

  async addDropped(items) {
    const entries = items.map((item) => item.webkitGetAsEntry()); // they vanish at the first await
    const found = [];
    for (const entry of entries) await walk(entry, entry.name, found);
    return this.#add(found);
  }

  // A folder that is chosen again has been mended, so nothing of its earlier state is kept.
  #add(found) {
    if (new Map(found).size < found.length) {
      throw new Error("two of these have the same name; enrol them one after the other");
    }
    const replaced = new Set(found.map(([path]) => top(path))).intersection(new Set(this.keys().map(top)));
    for (const path of this.keys()) if (replaced.has(top(path))) this.delete(path);
    for (const [path, file] of found) this.set(path, file);
    return [...replaced];
  }

  // What heagg needs to tell who is in it: each file's size, and the contents of the lists.
  async outline() {
    const sizes = Object.fromEntries([...this].map(([path, file]) => [path, file?.size ?? null]));
    const lists = {};
    for (const [path, file] of this) {
      if (!(file && /^([^/]*\/)?[^/]*\.([ct]sv|xlsx)$/i.test(path))) continue;
      if (file.size > LIST_BYTES) throw new Error(`${path} is over 64 MiB, the console's limit for a list`);
      lists[path] = await base64(file);
    }
    return { sizes, lists };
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
