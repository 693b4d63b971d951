#!/usr/bin/env python3
"""Times a million-row Arrow scan beside the Rust library, on one thread, and prints Markdown.

The installed package is timed. The scan is paused every two seconds while koblitz-bench times the
library, so that both meet the same machine.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from hashlib import sha256
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import mean
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]

import koblitz

TURN_SECONDS = 2.0
DISTINCT_TWEAKS = 10_000
PAYMENT_INTERVAL = 500
SCAN, SPEND = 1234567, 7654321
ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def key(number: int) -> koblitz.SecretKey:
    return koblitz.SecretKey((number % ORDER).to_bytes(32))


def table(rows: int) -> Any:
    """An index's columns, with two outputs a row."""
    tag, tweaks, outputs = sha256(b"BIP0352/SharedSecret").digest(), [], []
    for row in range(DISTINCT_TWEAKS):
        other = sha256(row.to_bytes(4)).digest()
        secret = int.from_bytes(other)
        point = key(secret).public_key(compressed=False)
        tweaks.append(point[32:0:-1] + point[:32:-1])
        t = sha256(tag + tag + key(secret * SCAN).public_key() + bytes(4)).digest()
        paying = key(SPEND).add_tweak(t).x_only_public_key()
        outputs.append([other, t if row % PAYMENT_INTERVAL else paying])
    columns = {
        "txid": pa.array([keys[0] for keys in outputs], pa.binary(32)),
        "height": pa.array(range(DISTINCT_TWEAKS), pa.int32()),
        "tweak_key": pa.array(tweaks, pa.binary(64)),
        "outputs": [[int.from_bytes(k[:8], signed=True) for k in keys] for keys in outputs],
        "output_keys": pa.array(outputs, pa.list_(pa.binary(32))),
        "output_indexes": [[0, 1]] * DISTINCT_TWEAKS,
        "output_values": [[1000, 2000]] * DISTINCT_TWEAKS,
    }
    copies = [pa.table(columns)] * (rows // DISTINCT_TWEAKS + 1)
    return pa.concat_tables(copies).slice(0, rows).combine_chunks()


def run_scan(rows: int, wallets: int, pipe: Connection) -> None:
    def wallet(scan: int) -> koblitz.Wallet:
        keys = {"scan_priv_key": f"{scan:064x}", "spend_pub_key": key(SPEND).public_key().hex()}
        return koblitz.Wallet.from_descriptor(json.dumps(keys))

    source, listed = table(rows), [wallet(SCAN + nth) for nth in range(wallets)]
    pipe.send(None)
    pipe.recv()
    pipe.send(koblitz.scan(source, listed, threads=1)["height"].to_pylist())


def library_ns(program: Path) -> float:
    [row] = json.loads(subprocess.check_output([program, "scan/1 label", "--json"]))
    return float(row["mean_ns"])


def measure(rows: int, wallets: int, program: Path) -> tuple[float, float]:
    """The nanoseconds for a row and a wallet from Python, and for one wallet in Rust."""
    pipe, childs_end = get_context("spawn").Pipe()
    child = get_context("spawn").Process(target=run_scan, args=(rows, wallets, childs_end))
    child.start()
    childs_end.close()
    assert child.pid
    try:
        pipe.recv()
        baselines, seconds, ended = [library_ns(program)], 0.0, False
        pipe.send(None)
        while not ended:
            start = time.perf_counter()
            os.kill(child.pid, signal.SIGCONT)
            if not (ended := pipe.poll(TURN_SECONDS)):
                os.kill(child.pid, signal.SIGSTOP)
            seconds += time.perf_counter() - start
            baselines.append(library_ns(program))
        if pipe.recv() != [row % DISTINCT_TWEAKS for row in range(0, rows, PAYMENT_INTERVAL)]:
            sys.exit("error: the scan did not find exactly the planted payments")
    finally:
        child.kill()
    return seconds * 1e9 / rows / wallets, mean(baselines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="a release build of koblitz-bench")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--wallets", type=int, default=1)
    given = parser.parse_args()
    if min(given.rows, given.wallets) < 1:
        parser.error("--rows and --wallets must be positive")
    python, rust = measure(given.rows, given.wallets, given.bench)
    print("| Rows | Wallets | Python, ns a row and wallet | Rust, one wallet | Python over Rust |")
    print("|--:|--:|--:|--:|--:|")
    cells = (
        f"{given.rows:,} | {given.wallets:,} | {python:,.0f} | {rust:,.0f} | {python / rust:.3f}"
    )
    print(f"| {cells} |")


if __name__ == "__main__":
    main()
