/** Receiving: addresses, scans, and the keys that spend what they find. */

import { call, isRunning, KoblitzError } from "./engine.js";
import type { Network } from "./transactions.js";
import { bytes, list, numbers, object, only, text, toNumbers, toText } from "./values.js";

/** One transaction. */
export interface Row {
  /** 33 bytes, or 65, which saves a square root. All rows of a call must use the same form. */
  tweak: Uint8Array;
  /** The 32-byte key of every taproot output, spent or not. */
  outputs: readonly Uint8Array[];
}

/** An output that pays a wallet. */
export interface Payment {
  /** Its transaction's place among the rows. */
  row: number;
  /** Its place among that row's outputs. This is its vout only if all outputs are taproot. */
  output: number;
  outputKey: Uint8Array;
  /** BIP-352's k. */
  k: number;
  /** The label of the address that was paid. 0 is change. */
  label: number | null;
  /** What to add to the secret spend key. */
  privKeyTweak: Uint8Array;
}

export interface WalletOptions {
  /** The labels that have been handed out. The change label, 0, is always added. */
  labels?: readonly number[];
}

export type Backend = "simd128" | "portable";

export interface ScanOptions {
  /** Both back ends give the same results. `auto` is `simd128`. */
  backend?: "auto" | Backend;
}

/** The most rows in one call. It bounds the module's memory, which can never shrink. */
const MAX_ROWS = 1_000_000;
const PREFIX = 8;

/** Calls `visit` on each row, and puts the row's place in what that throws. */
function eachRow(rows: readonly Row[], visit: (row: Row, index: number) => void): void {
  let index = 0;
  try {
    for (; index < rows.length; index++) visit(object(rows[index] as Row, "it"), index);
  } catch (error) {
    if (error instanceof Error) error.message = `row ${index}: ${error.message}`;
    throw error;
  }
}

/** The rows as columns, with the first `width` bytes of each output. */
function columns(rows: readonly Row[], width: number, options: ScanOptions): Uint8Array[] {
  if (list(rows, "rows").length > MAX_ROWS) {
    throw new KoblitzError(`one call takes at most ${MAX_ROWS} rows`);
  }
  const offsets = [0];
  let total = 0;
  eachRow(rows, (row) => {
    total += list(row.outputs, "outputs").length;
    offsets.push(total);
  });
  const tweakSize = rows[0]?.tweak?.length === 65 ? 65 : 33;
  const tweaks = new Uint8Array(tweakSize * rows.length);
  const outputs = new Uint8Array(width * total);
  let end = 0;
  eachRow(rows, (row, index) => {
    if (bytes(row.tweak, "tweak").length !== tweakSize) {
      throw new KoblitzError("tweaks must all have 33 bytes, or all have 65");
    }
    tweaks.set(row.tweak, tweakSize * index);
    for (const output of row.outputs) {
      const { length } = bytes(output, "an output");
      if (length !== 32 && length !== width) {
        const or = width === PREFIX ? `, or its first ${PREFIX}` : "";
        throw new KoblitzError(`an output must be a key of 32 bytes${or}`);
      }
      outputs.set(length === width ? output : output.subarray(0, width), end);
      end += width;
    }
  });
  const backend = text(only(options, "backend").backend ?? "auto", "backend");
  return [outputs, backend, numbers(offsets, "an offset"), tweaks];
}

function labelsOf(options: WalletOptions): Uint8Array {
  const { labels = [] } = only(options, "labels");
  return numbers(list(labels, "labels"), "a label");
}

const unreachable = new FinalizationRegistry<Uint8Array>((handle) => {
  if (isRunning()) call("wallet_free", [handle]);
});

/** All that is needed to find silent payments, but not to spend them. */
export class Wallet {
  /** The labels that are scanned for, ascending from 0. */
  readonly labels: readonly number[];
  /** What its descriptor says, if it has one. */
  readonly network: Network | undefined;
  /** The height below which it was never paid, if its descriptor says. */
  readonly birthHeight: number | undefined;
  #handle: Uint8Array | undefined;

  private constructor(name: string, args: Uint8Array[]) {
    type Made = [Uint8Array, Uint8Array, ...Uint8Array[]];
    const [handle, labels, network, birthHeight] = call<Made>(name, args);
    this.labels = Object.freeze(toNumbers(labels));
    this.network = network && (toText(network) as Network);
    this.birthHeight = birthHeight && toNumbers(birthHeight)[0];
    this.#handle = handle;
    unreachable.register(this, handle, this);
  }

  /** A wallet from its secret scan key and its public spend key. */
  static fromKeys(scanKey: Uint8Array, spendKey: Uint8Array, options: WalletOptions = {}): Wallet {
    const keys = [bytes(scanKey, "scanKey"), bytes(spendKey, "spendKey")];
    return new Wallet("wallet_from_keys", [...keys, labelsOf(options)]);
  }

  /** A wallet from an `sp(...)` descriptor, with `labels` added to its own. */
  static fromDescriptor(descriptor: string, options: WalletOptions = {}): Wallet {
    const trimmed = typeof descriptor === "string" ? descriptor.trim() : descriptor;
    const encoded = text(trimmed, "descriptor");
    try {
      return new Wallet("wallet_from_descriptor", [encoded, labelsOf(options)]);
    } finally {
      encoded.fill(0);
    }
  }

  /** The address for one of its labels, or for none. Never hand out label 0, which is change. */
  address(options: { network?: Network; label?: number | null } = {}): string {
    const { network = this.network, label = null } = only(options, "network", "label");
    if (!network) throw new KoblitzError("a wallet made from keys needs { network }");
    const labels = numbers(label === null ? [] : [label], "a label");
    return toText(call("wallet_address", [this.#live(), text(network, "network"), labels])[0]);
  }

  /** Every payment in `rows`, in order. A tweak that is not on the curve throws. */
  scan(rows: readonly Row[], options: ScanOptions = {}): Payment[] {
    const args = columns(rows, 32, options);
    const results = call<Uint8Array[]>("wallet_scan", [this.#live(), ...args]);
    const payments: Payment[] = [];
    for (let index = 0; index < results.length; index += 2) {
      const [found, privKeyTweak] = results.slice(index, index + 2) as [Uint8Array, Uint8Array];
      const [row, output, k, label = null] = toNumbers(found) as [number, number, number, number?];
      const outputKey = Uint8Array.from(rows[row]?.outputs[output] as Uint8Array);
      payments.push({ row, output, outputKey, k, label, privKeyTweak });
    }
    return payments;
  }

  /**
   * The places of the rows that seem to pay this wallet, where outputs may be the first 8 bytes of
   * their keys. It misses none. Fetch those rows' whole keys, and `scan` them.
   */
  candidates(rows: readonly Row[], options: ScanOptions = {}): number[] {
    const args = columns(rows, PREFIX, options);
    return toNumbers(call("wallet_candidates", [this.#live(), ...args])[0]);
  }

  /** Wipes the scan key now. Otherwise that happens some time after the wallet is unreachable. */
  free(): void {
    if (!this.#handle) return;
    unreachable.unregister(this);
    if (isRunning()) call("wallet_free", [this.#handle]);
    this.#handle = undefined;
  }

  #live(): Uint8Array {
    if (!this.#handle) throw new KoblitzError("the wallet was freed");
    return this.#handle;
  }
}

/** The secret key of a payment's output. Sign with it as it is: no taproot tweak applies. */
export function spendingKey(
  payment: Pick<Payment, "outputKey" | "privKeyTweak">,
  spendSecretKey: Uint8Array,
): Uint8Array {
  return call("spending_key", [
    bytes(payment.privKeyTweak, "privKeyTweak"),
    bytes(payment.outputKey, "outputKey"),
    bytes(spendSecretKey, "spendSecretKey"),
  ])[0];
}

/** Times a scan of made-up rows on each back end, which takes a moment. The fastest comes first. */
export function measureBackends(): { backend: Backend; microsecondsPerRow: number }[] {
  const results = call<Uint8Array[]>("measure_backends", []);
  return Array.from({ length: results.length / 2 }, (_, index) => {
    const [name, time] = results.slice(2 * index) as [Uint8Array, Uint8Array];
    const [nanoseconds] = toNumbers(time) as [number];
    return { backend: toText(name) as Backend, microsecondsPerRow: nanoseconds / 1000 };
  });
}
