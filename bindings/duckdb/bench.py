#!/usr/bin/env python3
"""Times million-row scans in DuckDB 1.4.4 beside the library and libsecp256k1, on one thread.

Run build.py first. Each query is paused every few seconds while koblitz-bench times the other two,
so that all three meet the same machine. The result is a Markdown table.
"""

import argparse
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from statistics import mean

sys.path.insert(0, str(Path(__file__).parent / "tests"))

import model  # noqa: E402
from harness import ROOT, TARGET, WALLET_KEYS, Connection, column, connect  # noqa: E402

GOAL = 0.85
TURN_SECONDS = 4.0
DISTINCT_TWEAKS = 10_000
PAYMENT_INTERVAL = 500

SCAN_KEY, SPEND_KEY, CHANGE_LABEL = WALLET_KEYS
QUERIES = {
    "scan_silent_payments": (
        """SELECT height FROM tweak
        WHERE scan_silent_payments(outputs, [?, ?, tweak_key], [?]) ORDER BY height""",
        (SCAN_KEY[::-1], SPEND_KEY, CHANGE_LABEL),
    ),
    "ufsecp_scan": (
        """SELECT height, txid, tweak_key FROM ufsecp_scan(
            (SELECT txid, height, tweak_key, outputs FROM tweak), ?, ?, [?]) ORDER BY height""",
        WALLET_KEYS,
    ),
}


def create_table(db: Connection, rows: int) -> None:
    """Frigate's table, with two outputs a row. Payments take turns with and without the label."""
    tweak, distinct = model.T1, []
    for row in range(DISTINCT_TWEAKS):
        tweak, output = model.add(tweak, model.T2), row
        if row % PAYMENT_INTERVAL == 0:
            key = model.first_output(model.S2, model.B2, tweak)
            output = model.prefix(model.add(key, model.L0) if row // PAYMENT_INTERVAL % 2 else key)
        distinct.append(f"{model.raw(tweak).hex()} {output}")
    # An in-memory table is not compressed, so DuckDB cannot profit from the repeats.
    db.execute(
        f"""CREATE TABLE tweak AS
        SELECT unhex(sha256(i::VARCHAR)) txid, i::INTEGER height, unhex(cells[1]) tweak_key,
            [i, cells[2]::BIGINT] outputs
        FROM range({rows}) t(i) JOIN (SELECT generate_subscripts(lines, 1) - 1 n,
            split(unnest(lines), ' ') cells FROM (SELECT split(?, ',') lines))
        ON n = i % {DISTINCT_TWEAKS} ORDER BY i""",
        [",".join(distinct)],
    )


def run_query(name: str, rows: int, pipe: Pipe) -> None:
    db = connect("koblitz", "ufsecp", threads=1)
    create_table(db, rows)
    sql, parameters = QUERIES[name]
    pipe.send(None)
    pipe.send(column(db, sql, *parameters))


def baseline(program: Path) -> tuple[float, float]:
    """The mean nanoseconds a row with one label: the library's, and libsecp256k1's."""
    done = subprocess.run([program, "scan/1 label", "--json"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    [row] = json.loads(done.stdout)
    [peer] = (peer for peer in row["peers"] if peer["library"] == "libsecp256k1")
    return row["mean_ns"], peer["mean_ns"]


def measure(name: str, rows: int, program: Path) -> tuple[float, float, float]:
    """The nanoseconds a row of the query, the library and libsecp256k1."""
    baselines, seconds = [baseline(program)], 0.0
    pipe, childs_end = multiprocessing.Pipe()
    child = multiprocessing.Process(target=run_query, args=(name, rows, childs_end))
    child.start()
    childs_end.close()
    assert child.pid
    try:
        pipe.recv()
        ended = False
        while not ended:
            start = time.perf_counter()
            os.kill(child.pid, signal.SIGCONT)
            ended = pipe.poll(TURN_SECONDS)
            if not ended:
                os.kill(child.pid, signal.SIGSTOP)
            seconds += time.perf_counter() - start
            baselines.append(baseline(program))
        if pipe.recv() != list(range(0, rows, PAYMENT_INTERVAL)):
            sys.exit(f"error: {name} did not find exactly the planted payments")
    finally:
        child.kill()
    library, libsecp = map(mean, zip(*baselines))
    return seconds * 1e9 / rows, library, libsecp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--query", choices=QUERIES, help="time only this one")
    parser.add_argument("--bench", type=Path, help="a release build of koblitz-bench")
    arguments = parser.parse_args()
    if arguments.rows < 1:
        parser.error("--rows must be positive")
    if not arguments.bench:
        subprocess.run(["cargo", "build", "--release", "-p", "koblitz-bench"], cwd=ROOT, check=True)
    program = arguments.bench or TARGET / "release/koblitz-bench"

    lines = [
        f"| {arguments.rows:,} rows | Query, ns a row | Library | libsecp256k1"
        " | Share of the library's rate | Against libsecp256k1 |",
        "|---|---:|---:|---:|---|---:|",
    ]
    for name in [arguments.query] if arguments.query else QUERIES:
        query, library, libsecp = measure(name, arguments.rows, program)
        verdict = f"goal {GOAL:.0%}: {'met' if library / query >= GOAL else 'MISSED'}"
        lines.append(
            f"| `{name}` | {query:,.0f} | {library:,.0f} | {libsecp:,.0f}"
            f" | {library / query:.0%} ({verdict}) | {libsecp / query:.2f}× |"
        )
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
