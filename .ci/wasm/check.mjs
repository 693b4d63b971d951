// Runs the module built from this folder: `node check.mjs MODULE REGTEST_FOLDER FEATURES`.
import assert from "node:assert/strict";
import crypto from "node:crypto";
import { readFileSync } from "node:fs";

const [modulePath, folder, features] = process.argv.slice(2);
const module = new WebAssembly.Module(readFileSync(modulePath));
const hex = (text) => Buffer.from(text, "hex");
const u32 = (number) => Buffer.from(Uint32Array.of(number).buffer);
const list = (items) => [u32(items.length), ...items];

function call(name, ...parts) {
  let input = Buffer.concat(parts);
  const output = [];
  const view = (start, length) => Buffer.from(exports.memory.buffer, start, length);
  const host = {
    read: (start, length) => void (input = input.subarray(input.copy(view(start, length)))),
    write: (start, length) => void output.push(view(start, length).toString("hex")),
  };
  const { exports } = new WebAssembly.Instance(module, { host });
  exports[name]();
  return output;
}

function mainChainRows(name) {
  const lines = readFileSync(`${folder}/${name}`, "utf8").trim().split(/\r?\n/);
  const [header, ...rows] = lines.map((line) => line.split(","));
  const named = rows.map((row) => Object.fromEntries(row.map((cell, i) => [header[i], cell])));
  return named.filter((row) => row.branch === "main");
}

// Node's own secp256k1 is the judge.
function checkSingle(wallet) {
  const [secret, peer] = [hex(wallet.scan_priv_key), hex(wallet.spend_pub_key)];
  const digest = crypto.createHash("sha256").update("message").digest();
  const [publicKey, sharedX, signature] = call("single", secret, peer, digest);

  const ecdh = crypto.createECDH("secp256k1");
  ecdh.setPrivateKey(secret);
  assert.equal(publicKey, ecdh.getPublicKey("hex", "compressed"));
  assert.equal(sharedX, ecdh.computeSecret(peer).toString("hex"));
  const spki = hex(`3036301006072a8648ce3d020106052b8104000a032200${publicKey}`);
  const key = { key: spki, format: "der", type: "spki" };
  assert.ok(crypto.verify("sha256", Buffer.from("message"), key, hex(signature)));
  console.log(`features [${features}]: keys, ECDH and ECDSA agree with Node`);
}

function checkScan(wallet) {
  const rows = mainChainRows("tweaks.csv");
  const outputs = [];
  const offsets = [0];
  for (const row of rows) {
    outputs.push(...row.taproot_outputs.split(" ").map((output) => hex(output.split(":")[1])));
    offsets.push(outputs.length);
  }
  const found = call(
    "scan",
    hex(wallet.scan_priv_key),
    hex(wallet.spend_pub_key),
    ...list(wallet.labels.map(u32)),
    ...list(rows.map((row) => hex(row.tweak))),
    ...list(offsets.map(u32)),
    ...list(outputs),
  );
  const expected = mainChainRows("matches.csv").map((row) => row.output_key + row.priv_key_tweak);
  assert.equal(found.length, 37);
  assert.deepEqual(found.sort(), expected.sort());
  console.log(`features [${features}]: found all ${found.length} payments`);
}

const wallet = JSON.parse(readFileSync(`${folder}/wallet.json`));
checkSingle(wallet);
if (features.includes("alloc")) checkScan(wallet);
