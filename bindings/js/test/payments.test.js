// Send, scan and spend. @scure/btc-signer builds the transactions, and libsecp256k1 is the judge.
import assert from "node:assert/strict";
import { test } from "node:test";

import { schnorr } from "@noble/curves/secp256k1.js";
import { SigHash, Transaction, WIF } from "@scure/btc-signer";
import * as koblitz from "koblitz";
import * as tiny from "tiny-secp256k1";

import { BACKENDS, concat, filled, fromHex, toHex } from "./support.js";

await koblitz.init();

const { Wallet } = koblitz;
const { taggedHash } = schnorr.utils;
const [SCAN, SPEND, SENDER] = [1, 2, 3].map(filled);
const FUNDS = {
  txid: toHex(Uint8Array.from({ length: 32 }, (_, i) => i)),
  vout: 5,
  script: concat([0x51, 0x20], koblitz.xOnlyPublicKey(SENDER)),
};
const wallet = Wallet.fromKeys(SCAN, koblitz.publicKey(SPEND), { labels: [7] });
const addresses = [undefined, 7].map((label) => wallet.address({ network: "mainnet", label }));

/** A transaction that spends one taproot output, with its sighash and signature. */
function spend({ txid, vout, script }, key, scripts) {
  const transaction = new Transaction();
  transaction.addInput({ txid, index: vout });
  for (const script of scripts) transaction.addOutput({ script, amount: 1000n });
  const sighash = transaction.preimageWitnessV1(0, [script], SigHash.DEFAULT, [9000n]);
  const signature = koblitz.signSchnorr(sighash, key);
  transaction.updateInput(0, { finalScriptWitness: [signature] });
  return { transaction, sighash, signature };
}

/** The key that a tweak's output k pays, without a label. */
function outputKey(tweak, k) {
  const secret = tiny.pointMultiply(tweak, SCAN, true);
  const offset = taggedHash("BIP0352/SharedSecret", secret, Uint8Array.of(0, 0, 0, k));
  return tiny.pointAddScalar(tiny.pointFromScalar(SPEND), offset).slice(1);
}

test("send, scan and spend", () => {
  const scripts = koblitz.send([{ ...FUNDS, secretKey: SENDER }], addresses);
  const { transaction, signature } = spend(FUNDS, SENDER, scripts);

  const input = { ...FUNDS, scriptSig: new Uint8Array(), witness: [signature] };
  const [tweak] = koblitz.tweaks([[input]]);
  const sum = concat([2], FUNDS.script.slice(2));
  const outpoint = transaction.unsignedTx.slice(5, 41);
  assert.deepEqual(tweak, tiny.pointMultiply(sum, taggedHash("BIP0352/Inputs", outpoint, sum)));
  assert.deepEqual(scripts[0], concat([0x51, 0x20], outputKey(tweak, 0)));

  const payments = wallet.scan([{ tweak, outputs: scripts.map((script) => script.slice(2)) }]);
  const summary = payments.map(({ row, output, k, label }) => `${row} ${output} ${k} ${label}`);
  assert.deepEqual(summary, ["0 0 0 null", "0 1 1 7"]);

  for (const payment of payments) {
    const coin = { txid: transaction.id, vout: payment.output, script: scripts[payment.output] };
    const sweep = spend(coin, koblitz.spendingKey(payment, SPEND), [FUNDS.script]);
    assert.ok(tiny.verifySchnorr(sweep.sighash, coin.script.slice(2), sweep.signature));
  }
  assert.throws(() => koblitz.spendingKey(payments[0], SCAN), /does not belong/);
});

test("scans agree with libsecp256k1 at every size, in both forms and on prefixes", () => {
  const tweak = (i) => tiny.pointFromScalar(taggedHash("test", Uint8Array.of(i)), false);
  const all = Array.from({ length: 130 }, (_, i) => {
    const key = outputKey(tweak(i), i % 3 === 1 ? 1 : 0);
    return { tweak: tweak(i), outputs: i % 2 ? [key] : [filled(9), key] };
  });
  for (const backend of BACKENDS) {
    for (const length of [0, 1, 2, 3, 4, 5, 15, 16, 17, 64, 129, 130]) {
      const rows = all.slice(0, length);
      const paid = [...rows.keys()].filter((i) => i % 3 !== 1);
      const found = wallet.scan(rows, { backend }).map(({ row }) => row);
      assert.deepEqual(found, paid);
      const short = rows.map(({ tweak, outputs }) => ({
        tweak: tiny.pointCompress(tweak, true),
        outputs: outputs.map((key) => key.slice(0, 8)),
      }));
      assert.deepEqual(wallet.candidates(short, { backend }), paid);
      assert.deepEqual(wallet.candidates(rows, { backend }), paid);
    }
  }
});

test("both back ends are timed, and the fastest comes first", () => {
  const [first, second] = koblitz.measureBackends();
  assert.deepEqual([first.backend, second.backend].sort(), [...BACKENDS].sort());
  assert.ok(0 < first.microsecondsPerRow && first.microsecondsPerRow <= second.microsecondsPerRow);
});

test("wallets from descriptors, and addresses", () => {
  const descriptor = `sp(${WIF().encode(SCAN)},${toHex(koblitz.publicKey(SPEND))})?bh=9&ml=2`;
  const loaded = Wallet.fromDescriptor(`\ufeff${descriptor}\r\n`, { labels: [7] });
  assert.deepEqual({ ...loaded }, { labels: [0, 1, 2, 7], network: "mainnet", birthHeight: 9 });
  assert.deepEqual([loaded.address(), loaded.address({ label: 7 })], addresses);
  assert.throws(() => loaded.address({ label: 8 }), /label 8/);
  loaded.free();
  assert.throws(() => loaded.scan([]), /was freed/);
  const testnet = wallet.address({ network: "testnet" });
  assert.equal(koblitz.parseAddress(testnet).network, "testnet");

  assert.deepEqual(koblitz.parseAddress(` ${addresses[0].toUpperCase()}\n`), {
    network: "mainnet",
    scanKey: tiny.pointFromScalar(SCAN),
    spendKey: tiny.pointFromScalar(SPEND),
  });
});

test("a new wallet takes the place of no other, and a freed one stays freed", (context) => {
  // A finalizer that outlived `free` would free the next wallet in that place.
  const unregister = context.mock.method(FinalizationRegistry.prototype, "unregister");
  const make = (label) => Wallet.fromKeys(SCAN, koblitz.publicKey(SPEND), { labels: [label] });
  const [freed, kept] = [1, 7].map(make);
  freed.free();
  const later = [2, 3].map(make);
  freed.free();
  assert.equal(unregister.mock.callCount(), 1);
  assert.throws(() => freed.scan([]), /was freed/);
  assert.equal(kept.address({ network: "mainnet", label: 7 }), addresses[1]);
  assert.equal(later[0].address({ network: "mainnet" }), addresses[0]);
});

test("the bytes of a descriptor are wiped", (context) => {
  const encode = context.mock.method(TextEncoder.prototype, "encode");
  Wallet.fromDescriptor(`sp(${WIF().encode(SCAN)},${toHex(koblitz.publicKey(SPEND))})`);
  assert.ok(encode.mock.calls[0].result.every((byte) => byte === 0));
});

test("what would lose a payment throws, and says where", () => {
  const good = { tweak: koblitz.publicKey(SENDER), outputs: [filled(9)] };
  const offCurve = concat([2], fromHex("05".padStart(64, "0")));
  const unsigned = { ...FUNDS, scriptSig: new Uint8Array(), witness: [] };
  const [coin, transferred] = [{ ...FUNDS, secretKey: SENDER }, filled(1)];
  structuredClone(transferred, { transfer: [transferred.buffer] });
  const p2sh = concat([0xa9, 20], new Uint8Array(20), [0x87]);
  const send = (input, to = addresses) => koblitz.send([{ ...FUNDS, ...input }], to);
  const signed = { ...unsigned, witness: [filled(1)] };
  const badTag = concat([5], tiny.pointCompress(good.tweak, false).slice(1));
  for (const [call, message] of [
    [() => wallet.scan([good, { ...good, tweak: offCurve }]), /row 1 is not a point/],
    [() => wallet.scan([good, { ...good, tweak: filled(2) }]), /row 1: tweaks must/],
    [() => wallet.scan([{ ...good, outputs: [FUNDS.script] }]), /row 0: an output must/],
    [() => wallet.scan([{ ...good, outputs: [new Uint8Array(8)] }]), /key of 32 bytes$/],
    [() => wallet.scan([good, null]), /row 1: it must be an object/],
    [() => wallet.scan([good], { backend: "gpu" }), /available here: auto, simd128, portable/],
    [() => wallet.address(), /needs \{ network \}/],
    [() => Wallet.fromKeys(SCAN, SPEND), /public spend key: .* not 32/],
    [() => Wallet.fromKeys(SCAN, good.tweak, { labels: [-1] }), /a label must be/],
    [() => koblitz.tweaks([[], [unsigned]]), /transaction 1: input 0 has no signature/],
    [() => send({ secretKey: SPEND }), /input 0 does not match/],
    [() => send({ ineligible: true }), /needs its key/],
    [() => send({ ineligible: true, script: new Uint8Array() }), /input 0 is of no standard type/],
    [() => koblitz.send([coin, coin], addresses), /input 1 repeats/],
    [() => koblitz.send([coin], addresses, { network: "testnet" }), /another network/],
    [() => koblitz.send([coin], new Array(2)), /addresses has a missing item/],
    [() => koblitz.signSchnorr(transferred, SENDER), /TypeError: .*detached/],
    [() => koblitz.tweaks([[{ ...unsigned, script: p2sh }]]), /input 0 has no signature/],
    [() => Wallet.fromKeys(SCAN, good.tweak, [1, 2]), /only these keys: labels/],
    [() => Wallet.fromKeys(SCAN, good.tweak, { label: 1 }), /only these keys: labels/],
    [() => send({}), /input 0 needs one of/],
    [() => send({ secretKey: SENDER, ineligible: true }), /input 0 needs one of/],
    [() => send({ secretKey: SENDER, vout: 1.5 }), /vout must be a whole number/],
    [() => send({ secretKey: SENDER, vout: 2 ** 32 }), /vout must be a whole number/],
    [() => koblitz.send([coin], addresses, { net: "testnet" }), /only these keys: network/],
    [() => wallet.address({ network: "mainnet", lable: 7 }), /only these keys: network, label/],
    [() => koblitz.tweaks([[signed, unsigned]]), /input 1 has no signature/],
    [() => wallet.scan([{ ...good, tweak: badTag }]), /row 0 is not a point/],
    [() => wallet.scan(Array(1_000_001).fill(null)), /at most 1000000 rows/],
    [() => send({ secretKey: SENDER, txid: "ab" }), /input 0: a txid must be 64/],
    [() => send({ secretKey: SENDER }, [addresses[0], addresses[0].slice(0, -1)]), /recipient 1/],
  ]) {
    assert.throws(call, message);
  }
});
