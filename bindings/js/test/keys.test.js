// Keys and signatures, beside tiny-secp256k1, which is libsecp256k1.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import { secp256k1 } from "@noble/curves/secp256k1.js";
import { taprootTweakPrivKey } from "@scure/btc-signer/utils.js";
import * as koblitz from "koblitz";
import * as tiny from "tiny-secp256k1";

import { filled, fromHex, needsData, records, toHex, vectors } from "./support.js";

await koblitz.init();

const sha256 = (data) => Uint8Array.from(createHash("sha256").update(data).digest());

test("results equal libsecp256k1's", () => {
  for (let i = 0; i < 200; i++) {
    const [key, digest, aux] = ["key", "digest", "aux"].map((name) => sha256(`${name} ${i}`));
    const [publicKey, xOnly] = [koblitz.publicKey(key), koblitz.xOnlyPublicKey(key)];
    assert.deepEqual(publicKey, tiny.pointFromScalar(key));
    assert.deepEqual(koblitz.ecdh(aux, publicKey), sha256(tiny.pointMultiply(publicKey, aux)));

    const ecdsa = koblitz.signEcdsa(digest, key);
    assert.deepEqual(ecdsa, tiny.sign(digest, key));
    assert.ok(koblitz.verifyEcdsa(ecdsa, digest, publicKey));
    assert.ok(!koblitz.verifyEcdsa(ecdsa, aux, publicKey));
    const ground = koblitz.signEcdsa(digest, key, { lowR: true });
    assert.ok(ground[0] < 0x80 && tiny.verify(digest, publicKey, ground, true));

    const schnorr = koblitz.signSchnorr(digest, key, aux);
    assert.deepEqual(schnorr, tiny.signSchnorr(digest, key, aux));
    assert.ok(koblitz.verifySchnorr(schnorr, digest, xOnly));
    assert.ok(!koblitz.verifySchnorr(schnorr, aux, xOnly));

    const root = i % 2 ? aux : undefined;
    assert.deepEqual(koblitz.taprootSecretKey(key, root), taprootTweakPrivKey(key, root));
  }
});

test("Schnorr signatures are randomised by default", () => {
  const sign = () => koblitz.signSchnorr(filled(1), filled(2));
  assert.notDeepEqual(sign(), sign());
});

test("a high s is refused unless asked for, and DER is named", () => {
  const [digest, key] = [filled(1), koblitz.publicKey(filled(2))];
  const compact = koblitz.signEcdsa(digest, filled(2));
  const parsed = secp256k1.Signature.fromBytes(compact);
  const high = new secp256k1.Signature(parsed.r, secp256k1.Point.Fn.neg(parsed.s)).toBytes();
  assert.ok(!koblitz.verifyEcdsa(high, digest, key));
  assert.ok(koblitz.verifyEcdsa(high, digest, key, { acceptHighS: true }));

  const der = koblitz.signatureToDer(compact);
  assert.deepEqual(der, parsed.toBytes("der"));
  assert.deepEqual(koblitz.signatureFromDer(der), compact);
  assert.throws(() => koblitz.verifyEcdsa(der, digest, key), /in DER.*signatureFromDer/);
});

test("bad arguments are named, and the next call works", () => {
  for (const [call, message] of [
    [() => koblitz.publicKey(toHex(filled(1))), /TypeError: secretKey .* decode hex first/],
    [() => koblitz.publicKey([...filled(1)]), /TypeError: secretKey must be a Uint8Array/],
    [() => koblitz.publicKey(filled(0)), /KoblitzError: .*secret key/],
    [() => koblitz.publicKey(filled(1).subarray(1)), /KoblitzError: .*secret key/],
    [() => koblitz.ecdh(filled(1), filled(2)), /33 or 65 bytes, not 32/],
    [() => koblitz.signEcdsa(new Uint8Array(31), filled(1)), /KoblitzError: .*32/],
    [() => koblitz.signSchnorr(filled(1), filled(1), new Uint8Array(1)), /auxRand must be 32/],
  ]) {
    assert.throws(call, message);
  }
  assert.deepEqual(koblitz.publicKey(Buffer.from(filled(1))), tiny.pointFromScalar(filled(1)));
});

test("BIP-340's vectors", needsData, () => {
  const cases = records(vectors("bip340/test-vectors.csv"));
  assert.equal(cases.length, 19);
  for (const row of cases) {
    const [message, signature] = [fromHex(row.message), fromHex(row.signature)];
    if (row["secret key"]) {
      const made = koblitz.signSchnorr(message, fromHex(row["secret key"]), fromHex(row.aux_rand));
      assert.deepEqual(made, signature);
    }
    const verify = () => koblitz.verifySchnorr(signature, message, fromHex(row["public key"]));
    if (row.comment.startsWith("public key")) assert.throws(verify, /public key/);
    else assert.equal(verify(), row["verification result"] === "TRUE", row.comment);
  }
});

test("RFC 6979 vectors", needsData, () => {
  const { valid } = JSON.parse(vectors("ecdsa/rfc6979.json"));
  assert.ok(valid.length > 0);
  for (const { d, m, signature } of valid) {
    assert.equal(toHex(koblitz.signEcdsa(fromHex(m), fromHex(d))), signature);
  }
});
