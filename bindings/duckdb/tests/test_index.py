"""Queries over an index that the `koblitz` command has built."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import REGTEST, ROOT, TARGET, Regtest, column, connect, error, needs_1_4_4
from model import raw, scalar

KOBLITZ = Path(os.environ.get("KOBLITZ_BINARY", TARGET / "debug/koblitz"))


@pytest.fixture(scope="module")
def rows(tmp_path_factory: pytest.TempPathFactory) -> str:
    index = tmp_path_factory.mktemp("index")
    subprocess.run([KOBLITZ, "index", "--into", index, REGTEST / "blocks"], check=True)
    return f"'{index}/rows/*.parquet'"


def test_koblitz_scan_finds_the_payments(rows: str) -> None:
    Regtest().check_payments(connect("koblitz"), rows)


def test_the_manuals_query(rows: str) -> None:
    regtest = Regtest()
    query = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/duckdb.md").read_text(), re.DOTALL)[0]
    query = query.replace("'index/rows/*.parquet'", rows)
    found = connect("koblitz").execute(query, [regtest.descriptor + "?ml=1"]).fetchall()
    known = {(r["height"], r["txid"], r["vout"], r["value"]) for r in regtest.payments}
    assert {tuple(map(str, row[:4])) for row in found} < known
    assert {row[4] for row in found} == {None, 0, 1}
    mixed = f"(SELECT * REPLACE (if(height = 104, NULL, output_keys) AS output_keys) FROM {rows})"
    assert "only prefixes" in error(
        connect("koblitz"), query.replace(rows, mixed), regtest.descriptor
    )


def test_scan_silent_payments_finds_their_transactions(rows: str) -> None:
    regtest = Regtest()
    query = f"SELECT txid FROM {rows} WHERE scan_silent_payments(outputs, [?, ?, tweak_key], ?)"
    keys = [scalar(regtest.scan), raw(regtest.spend), regtest.label_points]
    assert sorted(column(connect("koblitz"), query, *keys)) == regtest.txids


@needs_1_4_4
def test_ufsecp_scan_finds_their_transactions(rows: str) -> None:
    regtest = Regtest()
    query = f"SELECT txid FROM ufsecp_scan((FROM {rows}), ?, ?, ?)"
    keys = [scalar(regtest.scan)[::-1], raw(regtest.spend), regtest.label_points]
    assert sorted(column(connect("ufsecp"), query, *keys)) == regtest.txids
