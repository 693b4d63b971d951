import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../../../", import.meta.url));
const DATA = process.env.KOBLITZ_TEST_DATA ?? `${ROOT}../shared/data`;

export const BACKENDS = ["simd128", "portable"];
export const needsData = { skip: !existsSync(DATA) && "needs the outside test data" };

export const fromHex = (text) => Uint8Array.from(Buffer.from(text, "hex"));
export const toHex = (bytes) => Buffer.from(bytes).toString("hex");
export const filled = (byte) => new Uint8Array(32).fill(byte);
export const concat = (...parts) => Uint8Array.from(parts.flatMap((part) => [...part]));
export const vectors = (name) => readFileSync(`${DATA}/vectors/${name}`, "utf8");

export function records(csv) {
  const [header, ...lines] = csv.trim().split(/\r?\n/);
  const names = header.split(",");
  return lines.map((line) => Object.fromEntries(line.split(",").map((c, i) => [names[i], c])));
}

/** The bundled chain's wallet, rows and payments, with all bytes in hex. */
export function regtest() {
  const read = (name) => readFileSync(`${ROOT}examples/regtest/${name}`, "utf8");
  const mainChain = (name) => records(read(name)).filter((row) => row.branch === "main");
  const rows = mainChain("tweaks.csv").map((row) => ({
    tweak: row.tweak,
    outputs: row.taproot_outputs.split(" ").map((output) => output.split(":")[1]),
  }));
  const payments = mainChain("matches.csv").map((row) => row.output_key + row.priv_key_tweak);
  assert.equal(payments.length, 37);
  return { wallet: JSON.parse(read("wallet.json")), rows, payments: payments.sort() };
}
