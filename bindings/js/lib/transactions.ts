/** Addresses, tweaks and sending. */

import { call, KoblitzError } from "./engine.js";
import { bytes, count, list, numbers, object, only, text, toText } from "./values.js";

/** `testnet` stands for every test network. `regtest` is the prefix `sprt`, which a few use. */
export type Network = "mainnet" | "testnet" | "regtest";

export interface Address {
  network: Network;
  scanKey: Uint8Array;
  /** It includes any label. */
  spendKey: Uint8Array;
}

/** The output that an input spends. */
export interface SpentOutput {
  /** In hex, as block explorers show it. */
  txid: string;
  vout: number;
  /** Its scriptPubKey. */
  script: Uint8Array;
}

/** An input of a signed transaction. */
export interface SignedInput extends SpentOutput {
  scriptSig: Uint8Array;
  witness: readonly Uint8Array[];
}

/** An input of the transaction that is being built, with its key or the reason why it has none. */
export type SenderInput = SpentOutput &
  (
    | {
        /** For P2TR, P2WPKH, P2SH-P2WPKH and P2PKH. For P2TR it is the tweaked key. */
        secretKey: Uint8Array;
      }
    | {
        /** The public key of an input that shows it in 65 bytes. */
        uncompressedKey: Uint8Array;
      }
    | {
        /** The merkle root of a taproot input whose internal key is exactly BIP-341's point H. */
        unspendableRoot: Uint8Array;
      }
    | {
        /** Any other type. P2SH cannot be checked: P2SH-P2WPKH here makes outputs nobody finds. */
        ineligible: true;
      }
  );

const CLAIMS = ["secretKey", "uncompressedKey", "unspendableRoot", "ineligible"] as const;

function spent({ txid, vout, script }: SpentOutput, place: string): Uint8Array[] {
  return [
    text(txid, `${place}: txid`),
    numbers([vout], `${place}: vout`),
    bytes(script, `${place}: script`),
  ];
}

function signedInput(input: SignedInput, place: string): Uint8Array[] {
  const witness = list(object(input, place).witness, `${place}: witness`);
  return [
    ...spent(input, place),
    bytes(input.scriptSig, `${place}: scriptSig`),
    count(witness),
    ...witness.map((item) => bytes(item, `${place}: a witness item`)),
  ];
}

function senderInput(input: SenderInput, place: string): Uint8Array[] {
  type Claims = Partial<Record<(typeof CLAIMS)[number], unknown>>;
  const fields: SpentOutput & Claims = object(input, place);
  const [claim, another] = CLAIMS.filter((name) => fields[name]);
  if (!claim || another) throw new KoblitzError(`${place} needs one of ${CLAIMS.join(", ")}`);
  const value = claim === "ineligible" ? [] : [bytes(fields[claim], `${place}: ${claim}`)];
  return [...spent(input, place), text(claim, place), ...value];
}

/** Checks a silent-payment address, and gives its parts. */
export function parseAddress(address: string): Address {
  type Parts = [Uint8Array, Uint8Array, Uint8Array];
  const [network, scanKey, spendKey] = call<Parts>("parse_address", [text(address, "address")]);
  return { network: toText(network) as Network, scanKey, spendKey };
}

/**
 * The 33-byte tweak of each transaction, given all of its inputs, or `null` if it can hold no
 * silent payment. An unsigned input throws, since a payment would go unseen.
 */
export function tweaks(transactions: readonly (readonly SignedInput[])[]): (Uint8Array | null)[] {
  const args = list(transactions, "transactions").flatMap((inputs, index) => [
    count(list(inputs, `transaction ${index}`)),
    ...inputs.flatMap((input, at) => signedInput(input, `transaction ${index}: input ${at}`)),
  ]);
  const results = call<Uint8Array[]>("tweaks", [count(transactions), ...args]);
  return results.map((tweak) => (tweak.length > 0 ? tweak : null));
}

/**
 * The output script for each address, in the order given. List an address once for each output.
 *
 * `inputs` must be every input of the final transaction, and every script must be used. Call this
 * once for a transaction, with all of its silent-payment recipients, change included.
 */
export function send(
  inputs: readonly SenderInput[],
  addresses: readonly string[],
  options: { /** The default is mainnet. */ network?: Network } = {},
): Uint8Array[] {
  return call<Uint8Array[]>("send", [
    text(only(options, "network").network ?? "mainnet", "network"),
    count(list(inputs, "inputs")),
    ...inputs.flatMap((input, index) => senderInput(input, `input ${index}`)),
    count(list(addresses, "addresses")),
    ...addresses.map((address, index) => text(address, `recipient ${index}`)),
  ]);
}
