#!/usr/bin/env python3
"""Has DuckDB, pyarrow and pandas read an index, and koblitz read their files and Frigate's export.

Usage: test-with-duckdb.py KOBLITZ
Needs: pip install duckdb duckdb-cli pandas pyarrow; duckdb-cli 1.4.4 also needs chmod +x on bin/duckdb
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import pandas  # type: ignore[import-untyped]
import pyarrow.parquet  # type: ignore[import-untyped]
from regtest import EXAMPLES, ROOT, Koblitz, Record, expect, records

P = 2**256 - 2**32 - 977
FRIGATE = "txid BLOB NOT NULL, height INTEGER NOT NULL, tweak_key BLOB NOT NULL, outputs BIGINT[]"


def index_row(record: Record) -> tuple[object, ...]:
    """A row as docs/index.md describes it. The first four fields are Frigate's."""
    tweak = bytes.fromhex(record["tweak"])
    x = int.from_bytes(tweak[1:], "big")
    y = pow(x**3 + 7, (P + 1) // 4, P)
    y = y if y % 2 == tweak[0] % 2 else P - y
    outputs = [output.split(":") for output in record["taproot_outputs"].split()]
    keys = [bytes.fromhex(output[1]) for output in outputs]
    return (
        bytes.fromhex(record["txid"]),
        int(record["height"]),
        x.to_bytes(32, "little") + y.to_bytes(32, "little"),
        [int.from_bytes(key[:8], "big", signed=True) for key in keys],
        keys,
        [int(output[0]) for output in outputs],
        [int(output[2]) for output in outputs],
    )


def documented(language: str, start: str) -> str:
    """The code sample of docs/index.md that starts with these words."""
    text = (ROOT / "docs" / "index.md").read_text()
    return start + text.split(f"```{language}\n{start}")[1].split("```")[0]


def glob_rows(index: str) -> list[tuple[object, ...]]:
    return duckdb.sql(f"FROM '{index}/**/*.parquet'").fetchall()


def read_an_index(koblitz: Koblitz) -> None:
    # One block at a time, so that files are merged and retired.
    for height in range(95, 115):
        koblitz.run("index", "--into", "regtest-index", "--to", height, EXAMPLES / "blocks")
    rows = [index_row(record) for record in records("tweaks.csv")]
    expect("files were retired", any(Path("regtest-index/retired").iterdir()), True)
    expect("DuckDB reads exactly the rows", glob_rows("regtest-index"), rows)
    counts = duckdb.sql(documented("sql", "CREATE VIEW")).fetchall()
    expect("the documented query counts them", sum(count for _, count in counts), len(rows))
    duckdb.sql(f"CREATE TABLE frigate ({FRIGATE})")
    ours, theirs = (duckdb.sql(f"DESCRIBE {name}").fetchall() for name in ("tweak", "frigate"))
    expect("the types are Frigate's", [c[:2] for c in ours[:4]], [c[:2] for c in theirs])
    table = pyarrow.parquet.read_table("regtest-index/rows")
    expect("pyarrow reads the rows", [tuple(row.values()) for row in table.to_pylist()], rows)
    frame = pandas.read_parquet("regtest-index/rows")
    expect(
        "pandas reads the keys", [list(keys) for keys in frame.output_keys], [r[4] for r in rows]
    )

    manifest = json.loads(Path("regtest-index/manifest.json").read_text())
    stated, compact = manifest.pop("sha256"), json.dumps(manifest, separators=(",", ":"))
    expect("the manifest's checksum", hashlib.sha256(compact.encode()).hexdigest(), stated)

    for options in ("COMPRESSION snappy", "COMPRESSION zstd", "PARQUET_VERSION v2"):
        duckdb.sql(f"COPY tweak TO 'copy.parquet' ({options})")
        koblitz.expect_chain(f"DuckDB's copy, with {options}", "copy.parquet")
    pyarrow.parquet.write_table(table, "copy.parquet", row_group_size=5)
    koblitz.expect_chain("pyarrow's copy", "copy.parquet")
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(next(Path().glob("*/rows/*"))), "one")
    expect("pyarrow's copy of one file", len(koblitz.table("tweaks", "one")) > 0, True)
    duckdb.sql("COPY tweak TO 'copy.parquet' (COMPRESSION gzip)")
    koblitz.expect_error("gzip is refused", "Snappy or Zstandard", "tweaks", "copy.parquet")
    duckdb.sql("COPY (SELECT txid, tweak_key, outputs FROM tweak) TO 'copy.parquet'")
    bare = ["index", "--into", "bare", "copy.parquet"]
    koblitz.expect_error("a table without heights is refused", "needs heights", *bare)


def import_from_frigate(koblitz: Koblitz, tweak_bytes: int) -> None:
    home, index = Path(f"home-{tweak_bytes}").resolve(), f"index-{tweak_bytes}"
    (home / ".frigate" / "db").mkdir(parents=True)
    table = records("tweaks.csv", before_reorg=True)
    rows = [list(index_row(record)[:4]) for record in table]
    with duckdb.connect(home / ".frigate" / "db" / "frigate.duckdb") as database:
        database.execute(f"CREATE TABLE tweak ({FRIGATE})")
        for row, record in reversed(list(zip(rows, table, strict=True))):
            tweak = row[2] if tweak_bytes == 64 else bytes.fromhex(record["tweak"])
            database.execute("INSERT INTO tweak VALUES (?, ?, ?, ?)", [*row[:2], tweak, row[3]])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    export = ["sh", "-c", documented("sh", "duckdb ")]
    subprocess.run(export, env={**os.environ, "HOME": str(home), "PATH": path}, check=True)

    koblitz.run("index", "--into", index, "--from", 0, "frigate.parquet")
    paid = sorted({(r["txid"], "") for r in records("matches.csv", before_reorg=True)})
    for source in ("frigate.parquet", index):
        found = sorted((record["txid"], record["vout"]) for record in koblitz.scan(source))
        expect(f"{source} gives candidates from {tweak_bytes}-byte tweaks", found, paid)
    wanted = sorted(((*row, None, None, None) for row in rows), key=repr)
    expect("DuckDB reads the imported rows", sorted(glob_rows(index), key=repr), wanted)
    expect("so does pandas", len(pandas.read_parquet(f"{index}/rows")), len(rows))
    koblitz.run("index", "--into", index, EXAMPLES / "blocks")
    wanted = [index_row(record) for record in records("tweaks.csv")]
    expect("and the rows that replace them", glob_rows(index), wanted)


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    koblitz = Koblitz(sys.argv[1])
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        read_an_index(koblitz)
        for tweak_bytes in (64, 33):
            import_from_frigate(koblitz, tweak_bytes)


if __name__ == "__main__":
    main()
