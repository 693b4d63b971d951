// The standard workload beside other JavaScript libraries: `npm run bench`.
// docs/benchmarks/front-ends.md describes it.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { gzipSync } from "node:zlib";

import { schnorr, secp256k1 } from "@noble/curves/secp256k1.js";
import * as koblitz from "koblitz";
import * as tiny from "tiny-secp256k1";

const ROWS = 10_000;
const CHUNK = 1000;
const TARGETS = ["1234567890abcdef", "fedcba0987654321", "0011223344556677"];
/** The published prefix of the last row's output. */
const LAST = "b63b4601066a6971";

function sha256(...parts) {
  return parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();
}

const before = performance.now();
await koblitz.init();
const startUp = performance.now() - before;

const scanKey = sha256("bench_bip352_scan_key");
const spendKey = tiny.pointFromScalar(sha256("bench_bip352_spend_key"), false);
const tag = sha256("BIP0352/SharedSecret");
const hashed = (secret) => sha256(tag, tag, secret, new Uint8Array(4));

const { Point } = secp256k1;
const [scanScalar, spendPoint] = [Point.Fn.fromBytes(scanKey), Point.fromBytes(spendKey)];
Point.BASE.precompute(12, false);

const tinyOffset = (tweak) => hashed(tiny.pointMultiply(tweak, scanKey, true));
const tinyOutput = (tweak) => tiny.pointAddScalar(spendKey, tinyOffset(tweak), true);
const tinySum = (tweak) =>
  tiny.pointAdd(spendKey, tiny.pointFromScalar(tinyOffset(tweak), false), true);
function nobleOutput(tweak) {
  const offset = hashed(Point.fromBytes(tweak).multiply(scanScalar).toBytes(true));
  return Point.BASE.multiplyUnsafe(Point.Fn.fromBytes(offset)).add(spendPoint).toBytes(true);
}

// One row in a hundred pays the wallet, so that the sides have results to compare.
const rows = Array.from({ length: ROWS }, (_, row) => {
  const index = Buffer.alloc(4);
  index.writeUInt32BE(row);
  const tweak = tiny.pointFromScalar(sha256(sha256("bench_bip352_seed"), index), false);
  const outputs = TARGETS.map((hex) => Buffer.from(hex, "hex"));
  if (row % 100 === 99) outputs[1] = Buffer.from(tinyOutput(tweak).slice(1, 9));
  return { tweak, outputs };
});
assert.equal(rows.at(-1).outputs[1].toString("hex"), LAST);

const wallet = koblitz.Wallet.fromKeys(scanKey, spendKey);
const oneByOne = (firstOutput) => (chunk) =>
  [...chunk.keys()].filter((row) => {
    const prefix = firstOutput(chunk[row].tweak).subarray(1, 9);
    return chunk[row].outputs.some((output) => output.equals(prefix));
  });

/** Runs the sides in turn on each chunk, and prints each one's time for an item. */
function race(title, chunks, sides) {
  const times = Object.values(sides).map(() => []);
  for (const work of Object.values(sides)) work(chunks[0]);
  for (const chunk of chunks) {
    const results = Object.values(sides).map((work, side) => {
      const start = performance.now();
      const result = work(chunk);
      times[side].push(((performance.now() - start) * 1000) / chunk.length);
      return result;
    });
    for (const result of results) assert.deepEqual(result, results[0], "the results differ");
  }
  const sorted = times.map((list) => list.sort((a, b) => a - b));
  const middle = chunks.length >> 1;
  for (const [side, name] of Object.keys(sides).entries()) {
    const ratios = [middle, 0].map((at) => (sorted[side][at] / sorted[0][at]).toFixed(2));
    const cells = [side ? "" : title, name, sorted[side][middle].toFixed(1), ...ratios];
    console.log(`| ${cells.join(" | ")} |`);
  }
}

const size = gzipSync(readFileSync(new URL("../dist/koblitz.wasm", import.meta.url))).length / 1000;
console.log(
  `${cpus()[0].model}, Node ${process.version}. \`init()\` took ${startUp.toFixed(0)} ms.`,
);
console.log(`The module has ${size.toFixed(0)} kB after gzip.\n`);
console.log("| Job | Side | µs | Ratio of medians | Ratio of minima |\n|---|---|--:|--:|--:|");
const chunksOf = (size) =>
  Array.from({ length: 10 }, (_, i) => rows.slice(i * size).slice(0, size));
race("Scan, a row", chunksOf(CHUNK), {
  "koblitz `simd128`": (chunk) => wallet.candidates(chunk, { backend: "simd128" }),
  "koblitz `portable`": (chunk) => wallet.candidates(chunk, { backend: "portable" }),
  "tiny-secp256k1, `pointAddScalar`": oneByOne(tinyOutput),
  "tiny-secp256k1, `pointFromScalar` and `pointAdd`": oneByOne(tinySum),
  "@noble/curves": oneByOne(nobleOutput),
});

const key = tiny.xOnlyPointFromScalar(scanKey);
const signed = chunksOf(50).map((chunk) =>
  chunk.map(({ tweak }) => [sha256(tweak), tiny.signSchnorr(sha256(tweak), scanKey)]),
);
const each = (work) => (chunk) => chunk.map(([message, signature]) => work(message, signature));
race("Schnorr signature", signed, {
  koblitz: each((message) => koblitz.signSchnorr(message, scanKey, tag)),
  "tiny-secp256k1": each((message) => tiny.signSchnorr(message, scanKey, tag)),
  "@noble/curves": each((message) => schnorr.sign(message, scanKey, tag)),
});
race("Schnorr verification", signed, {
  koblitz: each((message, signature) => koblitz.verifySchnorr(signature, message, key)),
  "tiny-secp256k1": each((message, signature) => tiny.verifySchnorr(message, key, signature)),
  "@noble/curves": each((message, signature) => schnorr.verify(signature, message, key)),
});
