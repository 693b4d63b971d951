// Starting the module, and what its memory holds.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import * as koblitz from "koblitz";

import { filled } from "./support.js";

let memory;

test("it starts once, even after a failure", async (context) => {
  assert.throws(() => koblitz.publicKey(filled(1)), /await init\(\) first/);
  await assert.rejects(koblitz.init(new TextEncoder().encode("<html>")), /not koblitz.wasm/);

  const instantiate = context.mock.method(WebAssembly, "instantiate");
  await Promise.all([koblitz.init(), koblitz.init()]);
  assert.equal(instantiate.mock.callCount(), 1);
  ({ memory } = (await instantiate.mock.calls[0].result).exports);
});

test("no key stays in its memory", () => {
  const key = createHash("sha256").update("a secret").digest();
  const held = (secret = key) => {
    const pieces = [secret, Buffer.from(secret).reverse()].map((bytes) => bytes.subarray(12, 20));
    return pieces.some((piece) => Buffer.from(memory.buffer).includes(piece));
  };
  const peer = koblitz.publicKey(filled(1));
  const wallet = koblitz.Wallet.fromKeys(key, peer);
  assert.ok(held());
  wallet.scan(Array(40).fill({ tweak: peer, outputs: [filled(9)] }));
  const address = wallet.address({ network: "mainnet" });
  const coin = {
    txid: "cd".repeat(32),
    vout: 0,
    script: Uint8Array.of(0x51, 0x20, ...peer.slice(1)),
  };
  const [paying] = koblitz.send([{ ...coin, secretKey: filled(1) }], [address]);
  const [tweak] = koblitz.tweaks([
    [{ ...coin, scriptSig: new Uint8Array(), witness: [filled(0)] }],
  ]);
  const [payment] = wallet.scan([{ tweak, outputs: [paying.slice(2)] }]);
  wallet.free();
  assert.ok(!held() && !held(payment.privKeyTweak));

  const script = Uint8Array.of(0x51, 0x20, ...koblitz.xOnlyPublicKey(key));
  for (const call of [
    () => koblitz.signEcdsa(filled(1), key),
    () => koblitz.signSchnorr(filled(1), key),
    () => koblitz.ecdh(key, peer),
    () => koblitz.taprootSecretKey(key),
    () => koblitz.send([{ txid: "ab".repeat(32), vout: 0, script, secretKey: key }], [address]),
    () => assert.throws(() => koblitz.Wallet.fromKeys(filled(1), key)),
  ]) {
    call();
    assert.ok(!held(), String(call));
  }
});

test("after running out of memory, it says so and computes nothing more", () => {
  const wallet = koblitz.Wallet.fromKeys(filled(7), koblitz.publicKey(filled(1)));
  // No allocation in the module may reach 2 GiB.
  assert.throws(() => koblitz.signSchnorr(new Uint8Array(2 ** 31), filled(1)), /out of memory/);
  assert.ok(!Buffer.from(memory.buffer).includes(filled(7)));
  wallet.free();
  assert.throws(() => koblitz.publicKey(filled(1)), /has stopped/);
});
