"""Connections with the extensions loaded, and the tables that the tests scan."""

import csv
import json
import os
from pathlib import Path
from typing import Any

import duckdb
import model
import pytest
from model import B2, CASES, G, S2, T2, T3, raw

Connection = duckdb.DuckDBPyConnection

ROOT = Path(__file__).resolve().parents[3]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
DATA = Path(os.environ.get("KOBLITZ_TEST_DATA", ROOT.parent / "shared/data"))
REGTEST = ROOT / "examples/regtest"

needs_1_4_4 = pytest.mark.skipif(duckdb.__version__ != "1.4.4", reason="needs DuckDB 1.4.4")


def extension(name: str) -> Path:
    return TARGET / "duckdb" / f"{name}.duckdb_extension"


def connect(*names: str, path: Path | None = None, threads: int = 2) -> Connection:
    """An in-memory database, or the one at `path`, read-only."""
    config: dict[str, Any] = {"allow_unsigned_extensions": True, "threads": threads}
    config["autoinstall_known_extensions"] = False
    db = duckdb.connect(path or ":memory:", read_only=path is not None, config=config)
    db.execute("SET enable_progress_bar = false")
    for name in names:
        db.execute(f"LOAD '{extension(name)}'")
    return db


def column(db: Connection, sql: str, *parameters: object) -> list[Any]:
    return [row[0] for row in db.execute(sql, parameters).fetchall()]


def value(db: Connection, sql: str, *parameters: object) -> Any:
    [result] = column(db, sql, *parameters)
    return result


def error(db: Connection, sql: str, *parameters: object) -> str:
    with pytest.raises(duckdb.InvalidInputException) as caught:
        column(db, sql, *parameters)
    return str(caught.value)


def literal(data: bytes) -> str:
    return f"from_hex('{data.hex()}')"


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def pays(height: int) -> bool:
    """Whether this row of `create_tweaks` pays (S2, B2) with the change label."""
    return height % 97 in (3, 4)


def create_tweaks(db: Connection, rows: int) -> None:
    """Frigate's table, with one row a height. Some rows pay directly, some through the label."""
    direct, labelled = CASES["U2"].outputs[0], CASES["U4"].outputs[0]
    db.execute(
        "CREATE TABLE tweak (txid BLOB NOT NULL, height INTEGER NOT NULL,"
        " tweak_key BLOB NOT NULL, outputs BIGINT[])"
    )
    db.execute(
        f"""INSERT INTO tweak SELECT unhex(sha256(i::VARCHAR)), i,
            CASE i % 97 WHEN 3 THEN {literal(raw(T2))} WHEN 4 THEN {literal(raw(T3))}
                ELSE {literal(raw(G))} END,
            CASE i % 97 WHEN 3 THEN [i, NULL, {direct}] WHEN 4 THEN [{labelled}]
                WHEN 5 THEN NULL WHEN 6 THEN [] ELSE [{direct}, {labelled}] END
        FROM range({rows}) t(i)"""
    )


WALLET_KEYS = (model.scalar(S2)[::-1], raw(B2), raw(model.L0))


class Regtest:
    """The wallet and the payments of the bundled chain."""

    def __init__(self) -> None:
        wallet = json.loads((REGTEST / "wallet.json").read_text())
        self.scan = int(wallet["scan_priv_key"], 16)
        self.spend = model.lift(wallet["spend_pub_key"])
        self.labels: list[int] = wallet["labels"]
        self.descriptor = model.descriptor(self.scan, self.spend)
        self.label_points = [raw(model.label_point(self.scan, label)) for label in self.labels]
        self.payments = [
            row for row in read_csv(REGTEST / "matches.csv") if row["branch"] == "main"
        ]
        self.txids = sorted({bytes.fromhex(row["txid"]) for row in self.payments})

    def create_table(self, db: Connection) -> None:
        """The main chain's rows, in the columns of an index."""
        db.execute(
            """CREATE TABLE chain AS SELECT unhex(txid) txid, height::INTEGER height,
                unhex(tweak) tweak_key,
                [unhex(split_part(o, ':', 2)) FOR o IN split(taproot_outputs, ' ')] output_keys,
                [split_part(o, ':', 1)::INT FOR o IN split(taproot_outputs, ' ')] output_indexes,
                [split_part(o, ':', 3)::BIGINT FOR o IN split(taproot_outputs, ' ')] output_values,
                [hash_prefix_to_int(key, 0) FOR key IN output_keys] outputs
            FROM read_csv(?, all_varchar = true) WHERE branch = 'main'""",
            [str(REGTEST / "tweaks.csv")],
        )

    def check_payments(self, db: Connection, table: str) -> None:
        found = db.execute(
            f"""SELECT lower(hex(txid)), output_indexes[p.output], lower(hex(p.output_key)),
                output_values[p.output], lower(hex(p.priv_key_tweak))
            FROM (SELECT *, unnest(koblitz_scan(?, tweak_key, output_keys, ?)) p FROM {table})""",
            [self.descriptor, self.labels],
        ).fetchall()
        fields = ["txid", "vout", "output_key", "value", "priv_key_tweak"]
        expected = sorted([row[field] for field in fields] for row in self.payments)
        assert sorted([str(cell) for cell in row] for row in found) == expected
        assert len(found) == 37
