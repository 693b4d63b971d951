/** Keys and signatures. A secret key is 32 big-endian bytes. */

import { call } from "./engine.js";
import { bytes, flag } from "./values.js";

/** The public key, in 33 bytes. */
export function publicKey(secretKey: Uint8Array): Uint8Array {
  return call("public_key", [bytes(secretKey, "secretKey")])[0];
}

/** The 32-byte public key for Schnorr signatures. */
export function xOnlyPublicKey(secretKey: Uint8Array): Uint8Array {
  return publicKey(secretKey).slice(1);
}

/** The secret key of the taproot output that has this internal key, as BIP-341 says. */
export function taprootSecretKey(secretKey: Uint8Array, merkleRoot?: Uint8Array): Uint8Array {
  const root = merkleRoot === undefined ? [] : [bytes(merkleRoot, "merkleRoot")];
  const key = bytes(secretKey, "secretKey");
  return call("taproot_secret_key", [key, flag(root.length > 0), ...root])[0];
}

/** The SHA-256 of the compressed point that is `secretKey` times `peerKey`. */
export function ecdh(secretKey: Uint8Array, peerKey: Uint8Array): Uint8Array {
  return call("ecdh", [bytes(secretKey, "secretKey"), bytes(peerKey, "peerKey")])[0];
}

/**
 * Signs a 32-byte digest with the RFC 6979 nonce. The result is r and a low s, in 64 bytes.
 * With `lowR`, it grinds as Bitcoin Core does, which saves a byte in DER.
 */
export function signEcdsa(
  digest: Uint8Array,
  secretKey: Uint8Array,
  { lowR = false }: { lowR?: boolean } = {},
): Uint8Array {
  const args = [bytes(digest, "digest"), bytes(secretKey, "secretKey"), flag(lowR)];
  return call("sign_ecdsa", args)[0];
}

/** Whether a 64-byte signature is valid. A malformed argument throws. */
export function verifyEcdsa(
  signature: Uint8Array,
  digest: Uint8Array,
  key: Uint8Array,
  { acceptHighS = false }: { acceptHighS?: boolean } = {},
): boolean {
  const args = [bytes(signature, "signature"), bytes(digest, "digest"), bytes(key, "key")];
  return call("verify_ecdsa", [...args, flag(acceptHighS)])[0][0] === 1;
}

/** A 64-byte ECDSA signature in DER. */
export function signatureToDer(signature: Uint8Array): Uint8Array {
  return call("signature_to_der", [bytes(signature, "signature")])[0];
}

/** An ECDSA signature in 64 bytes, from strict DER with no sighash byte. */
export function signatureFromDer(der: Uint8Array): Uint8Array {
  return call("signature_from_der", [bytes(der, "der")])[0];
}

/** Signs as BIP-340 says. `auxRand` is fresh from the system unless given. */
export function signSchnorr(
  message: Uint8Array,
  secretKey: Uint8Array,
  auxRand: Uint8Array = crypto.getRandomValues(new Uint8Array(32)),
): Uint8Array {
  const args = [bytes(message, "message"), bytes(secretKey, "secretKey")];
  return call("sign_schnorr", [...args, bytes(auxRand, "auxRand")])[0];
}

/** Whether a BIP-340 signature is valid for an x-only key. A malformed argument throws. */
export function verifySchnorr(
  signature: Uint8Array,
  message: Uint8Array,
  key: Uint8Array,
): boolean {
  const args = [bytes(signature, "signature"), bytes(message, "message"), bytes(key, "key")];
  return call("verify_schnorr", args)[0][0] === 1;
}
