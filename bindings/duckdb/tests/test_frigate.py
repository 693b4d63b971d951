"""Frigate's statements, as it sends them: bound, on a read-only database, polled and cancelled."""

import hashlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest
from harness import WALLET_KEYS, Connection, column, connect, create_tweaks, literal, needs_1_4_4
from harness import pays, value
from model import T2, T3, raw

pytestmark = needs_1_4_4

# More than one row group, so that several threads take part.
ROWS = 130_000
PROGRESS = "SELECT ufsecp_progress(?)"


def statement(filters: str = "", options: str = "") -> str:
    return (
        "SELECT txid, tweak_key, height FROM ufsecp_scan("
        f"(SELECT txid, height, tweak_key, outputs FROM tweak{filters}), "
        f"?, ?, [?], batch_size := ?{options}) ORDER BY height"
    )


def txid(height: int) -> bytes:
    return hashlib.sha256(str(height).encode()).digest()


def expected(heights: range) -> list[tuple[bytes, bytes, int]]:
    return [(txid(h), raw(T2 if h % 97 == 3 else T3), h) for h in heights if pays(h)]


@pytest.fixture(scope="module")
def path(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("db") / "frigate.duckdb"
    with duckdb.connect(path) as db:
        create_tweaks(db, ROWS)
    return path


@pytest.fixture(params=[1, 2, 16])
def db(path: Path, request: pytest.FixtureRequest) -> Iterator[Connection]:
    with connect("ufsecp", path=path, threads=request.param) as db:
        yield db


def test_start_up(db: Connection, tmp_path: Path) -> None:
    assert value(db, f"SELECT ufsecp_set_cache_dir('{tmp_path}')") == str(tmp_path)
    assert not any(tmp_path.iterdir())
    assert value(db, "SELECT ufsecp_backend()").startswith(
        ("cpu (", "cuda (", "opencl (", "metal (")
    )
    assert value(db, PROGRESS, WALLET_KEYS[0]) == -1


def test_height_filters(db: Connection) -> None:
    query = statement(" WHERE height >= ? AND height <= ?", ", backend := ?, total_rows := ?")
    for _ in range(3):
        rows = db.execute(query, [120_089, 125_037, *WALLET_KEYS, 300_000, "cpu", 4949]).fetchall()
        assert rows == expected(range(120_089, 125_038))
    query = statement(" WHERE height >= ?")
    rows = db.execute(query, [ROWS - 500, *WALLET_KEYS, 300_000]).fetchall()
    assert rows == expected(range(ROWS - 500, ROWS))


def test_new_mempool_transactions(db: Connection) -> None:
    heights = range(0, ROWS, 131)
    query = statement(" WHERE txid IN (SELECT unnest(?))", ", backend := ?")
    rows = db.execute(query, [[*map(txid, heights)], *WALLET_KEYS, 300_000, "cpu"]).fetchall()
    assert rows == expected(heights) != []


def test_a_historical_scan_while_another_connection_polls(db: Connection) -> None:
    poller, seen = db.cursor(), []
    query, parameters = statement(options=", total_rows := ?"), [*WALLET_KEYS, 300_000, ROWS]
    with ThreadPoolExecutor() as pool:
        scan = pool.submit(lambda: db.execute(query, parameters).fetchall())
        while not scan.done():
            seen.append(value(poller, PROGRESS, WALLET_KEYS[0]))
            assert value(poller, PROGRESS, bytes(32)) == -1
            time.sleep(0.005)
    assert scan.result() == expected(range(ROWS))
    running = [percent for percent in seen if percent != -1]
    assert running == sorted(running)
    assert 0 <= running[0] < running[-1] < 100
    assert value(poller, PROGRESS, WALLET_KEYS[0]) == -1


@pytest.mark.parametrize("total_rows", [0, 1, 10**9])
def test_cancelling_a_scan_that_would_not_end(db: Connection, total_rows: int) -> None:
    """Progress stays under 100 even if `total_rows` is far too low."""
    poller = db.cursor()
    endless = statement(", range(1000000)", ", total_rows := ?")
    with ThreadPoolExecutor() as pool:
        scan = pool.submit(column, db, endless, *WALLET_KEYS, 10_000_000, total_rows)
        percent = -1
        while percent <= 0 and not scan.done():
            percent = value(poller, PROGRESS, WALLET_KEYS[0])
        db.interrupt()
    with pytest.raises(duckdb.InterruptException):
        scan.result()
    assert 0 < percent < 100
    assert value(poller, PROGRESS, WALLET_KEYS[0]) == -1


def test_a_prepared_scan_runs_again_and_is_idle_in_between(db: Connection) -> None:
    query = statement(" WHERE height < 500")
    for argument in [*map(literal, WALLET_KEYS), "300000"]:
        query = query.replace("?", argument, 1)
    db.execute(f"PREPARE scan AS {query}")
    for _ in range(2):
        assert value(db, PROGRESS, WALLET_KEYS[0]) == -1
        assert db.execute("EXECUTE scan").fetchall() == expected(range(500))
