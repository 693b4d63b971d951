// BIP-352's vectors.
import assert from "node:assert/strict";
import { test } from "node:test";

import { schnorr } from "@noble/curves/secp256k1.js";
import { RawWitness } from "@scure/btc-signer";
import * as koblitz from "koblitz";

import { BACKENDS, concat, fromHex, needsData, toHex, vectors } from "./support.js";

await koblitz.init();

function cases(side) {
  const all = JSON.parse(vectors("bip352/send_and_receive_test_vectors.json"));
  assert.equal(all.length, 28);
  return all.flatMap((entry) => entry[side]);
}

function signedInput({ txid, vout, prevout, scriptSig, txinwitness }) {
  const witness = RawWitness.decode(fromHex(txinwitness || "00"));
  const script = fromHex(prevout.scriptPubKey.hex);
  return { txid, vout, script, scriptSig: fromHex(scriptSig), witness };
}

function senderInput(vin, counted) {
  const [input, secretKey] = [signedInput(vin), fromHex(vin.private_key)];
  const x = toHex(koblitz.xOnlyPublicKey(secretKey));
  const nested = input.witness.at(-1)?.length === 33;
  if (input.script[0] === 0xa9 && !nested) return { ...input, ineligible: true };
  if (counted.some((key) => key.endsWith(x))) return { ...input, secretKey };
  if (input.script[0] !== 0x51) return { ...input, uncompressedKey: koblitz.publicKey(secretKey) };
  const leaf = concat([0xc0, input.witness[1].length], input.witness[1]);
  return { ...input, unspendableRoot: schnorr.utils.taggedHash("TapLeaf", leaf) };
}

test("sending", needsData, () => {
  for (const { given, expected } of cases("sending")) {
    const inputs = given.vin.map((vin) => senderInput(vin, expected.input_pub_keys));
    const addresses = given.recipients.flatMap((to) => Array(to.count ?? 1).fill(to.address));
    const send = () => koblitz.send(inputs, addresses).map((script) => toHex(script.slice(2)));
    if (expected.outputs[0].length === 0) {
      assert.throws(send, /no input is eligible|sum to zero|exceeds/);
    } else {
      const keys = send().sort().join();
      assert.ok(expected.outputs.some((outputs) => outputs.sort().join() === keys));
    }
  }
});

test("receiving", needsData, () => {
  const all = cases("receiving");
  const tweaks = koblitz.tweaks(all.map(({ given }) => given.vin.map(signedInput)));
  for (const [index, { given, expected }] of all.entries()) {
    const { scan_priv_key, spend_priv_key } = given.key_material;
    const [scan, spend] = [fromHex(scan_priv_key), koblitz.publicKey(fromHex(spend_priv_key))];
    const wallet = koblitz.Wallet.fromKeys(scan, spend, { labels: given.labels });
    const address = (label) => wallet.address({ network: "mainnet", label });
    assert.deepEqual([undefined, ...given.labels].map(address), expected.addresses);

    const tweak = tweaks[index];
    assert.equal(tweak && toHex(tweak), expected.tweak ?? null);
    if (!tweak) continue;
    // A lone row would not reach the lanes.
    const empty = { tweak, outputs: [] };
    const rows = [empty, empty, empty, { tweak, outputs: given.outputs.map(fromHex) }];
    for (const backend of BACKENDS) {
      const found = wallet.scan(rows, { backend });
      assert.equal(found.length, expected.n_outputs ?? expected.outputs.length);
      if (!expected.outputs) continue;
      assert.deepEqual(
        found.map((payment) => toHex(payment.outputKey) + toHex(payment.privKeyTweak)).sort(),
        expected.outputs.map((output) => output.pub_key + output.priv_key_tweak).sort(),
      );
    }
  }
});
