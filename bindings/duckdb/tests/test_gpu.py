"""The `backend` argument. OpenCL stands for the GPUs, since PoCL provides it on any machine."""

import ctypes.util
from collections.abc import Iterator

import duckdb
import pytest
from harness import WALLET_KEYS, Connection, Regtest, column, connect, create_tweaks, error
from harness import needs_1_4_4, pays, value
from model import B2, S2, descriptor, scalar, sec
from test_signatures import HASH, HIGH_S, KEY, R, SCHNORR_SIGNATURE, SIGNATURE

needs_opencl = pytest.mark.skipif(not ctypes.util.find_library("OpenCL"), reason="needs OpenCL")


@pytest.fixture
def db(capfd: pytest.CaptureFixture[str]) -> Iterator[Connection]:
    yield connect("koblitz", *["ufsecp"] * (duckdb.__version__ == "1.4.4"))
    # A batch that falls back to the CPU gives a warning.
    assert "warning:" not in capfd.readouterr().err


@needs_opencl
def test_scanning_with_a_descriptor(db: Connection) -> None:
    regtest = Regtest()
    regtest.create_table(db)
    query = "SELECT koblitz_scan(?, tweak_key, output_keys, ?, ?) FROM chain"
    found = column(db, query, regtest.descriptor, regtest.labels, "opencl")
    assert found == column(db, query, regtest.descriptor, regtest.labels, "cpu")
    assert sum(map(len, found)) == 37


@needs_opencl
def test_verifying(db: Connection) -> None:
    for function, signature, key in [
        ("koblitz_verify_ecdsa", SIGNATURE, sec(KEY)),
        ("koblitz_verify_schnorr", SCHNORR_SIGNATURE, sec(KEY)[1:]),
    ]:
        query = f"SELECT {function}(?, if(i % 3 = 0, ?, ?), ?, 'opencl') FROM range(300) t(i)"
        assert column(db, query, signature, HASH, bytes(32), key) == [True, False, False] * 100


@needs_opencl
@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_the_high_s_policy_beside_a_back_end(db: Connection, backend: str) -> None:
    query = "SELECT koblitz_verify_ecdsa(?, ?, ?, i = 1, ?) FROM range(2) t(i)"
    assert column(db, query, scalar(R) + scalar(HIGH_S), HASH, sec(KEY), backend) == [False, True]
    assert "backend must be" in error(db, query, SIGNATURE, HASH, sec(KEY), "fast")


@needs_1_4_4
@needs_opencl
def test_ufsecp_scan_with_invalid_rows(db: Connection) -> None:
    create_tweaks(db, 5000)
    db.execute("UPDATE tweak SET tweak_key = repeat('x', 64)::BLOB WHERE height % 2 = 1")
    query = "SELECT height FROM ufsecp_scan((FROM tweak), ?, ?, [?], backend := ?) ORDER BY height"
    assert column(db, query, *WALLET_KEYS, "opencl") == [h for h in range(0, 5000, 2) if pays(h)]


@needs_1_4_4
@needs_opencl
def test_a_last_batch_with_more_matches_than_a_chunk_holds(db: Connection) -> None:
    create_tweaks(db, 4)
    table = "SELECT txid, range, tweak_key, outputs FROM tweak, range(2500) WHERE height = 3"
    query = f"SELECT height FROM ufsecp_scan(({table}), ?, ?, [?], backend := 'opencl') ORDER BY 1"
    assert column(db, query, *WALLET_KEYS) == list(range(2500))


@needs_1_4_4
def test_gpu_works_exactly_if_ufsecp_backend_names_one(db: Connection) -> None:
    create_tweaks(db, 100)
    query = "SELECT count(*) FROM ufsecp_scan((FROM tweak), ?, ?, [?], backend := ?)"
    assert value(db, query, *WALLET_KEYS, "auto") == 2
    if value(db, "SELECT ufsecp_backend()").startswith("cpu"):
        assert "GPU" in error(db, query, *WALLET_KEYS, "gpu")
    else:
        assert value(db, query, *WALLET_KEYS, "gpu") == 2


def test_a_missing_or_unknown_back_end_is_an_error(db: Connection) -> None:
    create_tweaks(db, 1)
    query = "SELECT koblitz_matches(?, tweak_key, outputs, ?) FROM tweak"
    missing = "cuda" if value(db, "PRAGMA platform").startswith("osx") else "metal"
    assert missing in error(db, query, descriptor(S2, B2), missing).lower()
    assert "one of auto, cpu, gpu, cuda" in error(db, query, descriptor(S2, B2), "fast")
