/** Silent payments and secp256k1 signatures. This is the entry point outside Node. */

import { type Source, start } from "./engine.js";

export { KoblitzError, type Source } from "./engine.js";
export * from "./keys.js";
export * from "./transactions.js";
export * from "./wallet.js";

/**
 * Loads the module and computes its table. Await it before any other call. By default it loads the
 * `koblitz.wasm` that lies beside this file.
 */
export function init(source?: Source): Promise<void> {
  return start(async () => source ?? new URL("./koblitz.wasm", import.meta.url));
}
