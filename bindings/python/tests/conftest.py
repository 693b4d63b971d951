"""The tests need the package installed, and the command line in $KOBLITZ_BINARY or on the path."""

import csv
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest

import koblitz

ROOT = Path(__file__).parents[3]
REGTEST = ROOT / "examples/regtest"
DATA = Path(os.environ.get("KOBLITZ_TEST_DATA", ROOT.parent / "shared/data"))
SCAN_WIF = "cSPpKZhYUSZXTcAakadfRVdUSVDD41dUhT2ttDBX5petpbGzh2Lv"
DESCRIPTOR = f"sp({SCAN_WIF},02e8f74af1c31c2a8cf7fc34f981470b46e0064c5d4d91e7a3f61f462891e5b485)"


def command(*arguments: str | Path) -> str:
    binary = os.environ.get("KOBLITZ_BINARY", "koblitz")
    return subprocess.check_output([binary, *arguments], text=True)


def cells(table: Any) -> list[dict[str, str]]:
    """A result as `csv.DictReader` would give it."""
    rows = table.to_pylist()
    return [{name: "" if v is None else str(v) for name, v in row.items()} for row in rows]


@pytest.fixture(scope="session")
def wallet() -> koblitz.Wallet:
    return koblitz.Wallet.from_file(REGTEST / "wallet.json")


@pytest.fixture(scope="session")
def index(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("index") / "regtest-index"
    command("index", "--into", folder, REGTEST / "blocks")
    return folder


@pytest.fixture(scope="session")
def long_index(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Heights 0 to 99, in a dozen row groups. Each has one paying transaction among 1,000."""
    with open(REGTEST / "tweaks.csv") as file:
        paying = list(csv.DictReader(file))[1]
    folder = tmp_path_factory.mktemp("long")
    with open(folder / "rows.csv", "w") as file:
        print("height,txid,tweak,taproot_outputs", file=file)
        for row in range(100_000):
            outputs = paying["taproot_outputs"] if row % 1001 == 0 else f"0:{row:064x}:1"
            print(row // 1000, f"{row:064x}", paying["tweak"], outputs, sep=",", file=file)
    command("index", "--into", folder / "index", folder / "rows.csv")
    return folder / "index"
