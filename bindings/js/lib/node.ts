/** The entry point under Node, whose `fetch` reads no files. */

import { readFile } from "node:fs/promises";

import { type Source, start } from "./engine.js";

export * from "./index.js";

export function init(source?: Source): Promise<void> {
  return start(async () => source ?? readFile(new URL("./koblitz.wasm", import.meta.url)));
}
