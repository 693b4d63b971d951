"""The ten functions of Frigate's `secp256k1` extension."""

import random
from pathlib import Path

import duckdb
import model
import pytest
from harness import Connection, Regtest, column, connect, create_tweaks, literal, pays, value
from model import B2, B3, CASES, G, INVALID_POINTS, INVALID_SCALARS, L0, N, S2, T1, T2, T3
from model import add, multiply, negate, prefix, raw, scalar, sec

P0 = model.first_output(S2, B2, T2)
TXID = bytes(range(32))
TYPES = {
    "secp256k1_ec_pubkey_create": ["BLOB"],
    "secp256k1_ec_pubkey_tweak_mul": ["BLOB", "BLOB"],
    "secp256k1_ec_pubkey_combine": ["BLOB[]"],
    "secp256k1_tagged_sha256": ["BLOB", "BLOB"],
    "create_outpoint": ["BLOB", "INTEGER"],
    "min_outpoint": ["BLOB[]"],
    "hash_prefix_to_int": ["BLOB", "UINTEGER"],
    "int_to_big_endian": ["INTEGER"],
    "secp256k1_xonly_key_match": ["BIGINT[]", "BLOB", "BLOB[]"],
    "scan_silent_payments": ["BIGINT[]", "BLOB[]", "BLOB[]"],
}

Call = tuple[list[object], object]


@pytest.fixture
def db() -> Connection:
    return connect("koblitz")


def check(db: Connection, function: str, calls: list[Call]) -> None:
    """Makes each call alone, then all of them shuffled across several chunks, NULLs included."""
    types = TYPES[function]
    first = calls[0][0]
    calls = calls + [([*first[:i], None, *first[i + 1 :]], None) for i in range(len(types))]
    marks = ", ".join(f"?::{kind}" for kind in types)
    names = [f"a{i}" for i in range(len(types))]
    db.execute(f"CREATE TABLE calls (id INT, {', '.join(map(' '.join, zip(names, types)))})")
    for number, (arguments, expected) in enumerate(calls):
        assert value(db, f"SELECT {function}({marks})", *arguments) == expected, arguments
        db.execute(f"INSERT INTO calls VALUES (?, {marks})", [number, *arguments])
    found = db.execute(
        f"""SELECT id, {function}({", ".join(names)})
        FROM (FROM calls, range({4500 // len(calls)}) ORDER BY hash(id, range) LIMIT 5000)"""
    ).fetchall()
    assert len(found) > 4096
    assert [result for _, result in found] == [calls[number][1] for number, _ in found]


def scalars() -> list[int]:
    generator = random.Random(352)
    return [1, 2, N - 1, *(generator.randrange(1, N) for _ in range(6))]


def test_create(db: Connection) -> None:
    calls: list[Call] = [([scalar(k)], sec(multiply(G, k))) for k in scalars()]
    calls += [([k], None) for k in INVALID_SCALARS]
    check(db, "secp256k1_ec_pubkey_create", calls)


def test_tweak_mul(db: Connection) -> None:
    calls: list[Call] = [
        ([sec(point), scalar(k)], sec(multiply(point, k))) for k in scalars() for point in (T1, T3)
    ]
    calls += [([sec(T1), k], None) for k in INVALID_SCALARS]
    calls += [([point, scalar(2)], None) for point in [*INVALID_POINTS, raw(T1)]]
    check(db, "secp256k1_ec_pubkey_tweak_mul", calls)


def test_combine(db: Connection) -> None:
    a, minus_a, b = sec(T1), sec(negate(T1)), sec(T2)
    calls: list[Call] = [
        ([[a, b]], sec(add(T1, T2))),
        ([[a]], a),
        ([[a, a]], sec(add(T1, T1))),
        ([[a, minus_a, a]], a),
        ([[a, a, minus_a]], a),
        ([[a, b, minus_a, b, b]], sec(multiply(T2, 3))),
        ([[a, minus_a]], None),
        ([[]], None),
    ]
    calls += [([[a, bad, b]], None) for bad in [*INVALID_POINTS, raw(T1), None]]
    check(db, "secp256k1_ec_pubkey_combine", calls)


def test_tagged_sha256(db: Connection) -> None:
    pairs = [(b"tag", b"message"), (b"", b""), (b"a\0b", bytes(12)), (bytes(13), bytes(1000))]
    check(db, "secp256k1_tagged_sha256", [([*pair], model.tagged(*pair)) for pair in pairs])


def test_create_outpoint(db: Connection) -> None:
    calls: list[Call] = [
        ([TXID, 258], TXID[::-1] + b"\x02\x01\0\0"),
        ([TXID, -1], TXID[::-1] + b"\xff" * 4),
        ([TXID[1:], 0], None),
        ([TXID + b"\0", 0], None),
    ]
    check(db, "create_outpoint", calls)


def test_min_outpoint(db: Connection) -> None:
    low, high = TXID + b"\0\1\0\0", TXID + b"\x80\0\0\0"
    calls: list[Call] = [
        ([[high, low]], low),
        ([[None, bytes(35), high, bytes(37)]], high),
        ([[bytes(35), None]], None),
        ([[]], None),
    ]
    check(db, "min_outpoint", calls)


def test_hash_prefix_to_int(db: Connection) -> None:
    calls: list[Call] = [
        ([sec(P0), 1], 4512552348537027144),
        ([b"\xff" * 8, 0], -1),
        ([TXID, 24], 0x18191A1B1C1D1E1F),
        ([TXID, 25], None),
        ([TXID, 2**32 - 1], None),
        ([b"", 0], None),
    ]
    check(db, "hash_prefix_to_int", calls)


def test_int_to_big_endian(db: Connection) -> None:
    numbers = [0, 258, -2, 2**31 - 1, -(2**31)]
    check(db, "int_to_big_endian", [([n], n.to_bytes(4, "big", signed=True)) for n in numbers])


def test_xonly_key_match(db: Connection) -> None:
    key, label, off_curve = sec(P0), sec(L0), model.OFF_CURVE[0]
    labelled = prefix(add(P0, L0))
    calls: list[Call] = [
        ([[1, None, prefix(P0)], key, []], True),
        ([[labelled], key, [sec(B3), label]], True),
        ([[labelled], key, [None, sec(negate(P0)), *INVALID_POINTS, label]], True),
        ([[prefix(add(P0, P0))], key, [key]], True),
        ([[labelled], key, []], False),
        ([[labelled], key, [raw(L0)]], False),
        ([[prefix(add(P0, negate(L0)))], key, [label]], False),
        ([[], key, [label]], False),
        ([[prefix(P0)], raw(P0), []], None),
        # A key is parsed only for the labels.
        ([[0], off_curve, [label]], True),
        ([[1], off_curve, []], False),
        ([[1], off_curve, [label]], None),
    ]
    check(db, "secp256k1_xonly_key_match", calls)


def test_scan_silent_payments(db: Connection) -> None:
    calls: list[Call] = []
    for case in CASES.values():
        for form, other in [(sec, sec), (raw, raw), (sec, raw), (raw, sec)]:
            keys = [scalar(case.scan), form(case.spend), other(case.tweak)]
            calls.append(([case.outputs, keys, [*map(form, case.labels)]], case.matches))

    scan, spend, tweak, paid = scalar(S2), sec(B2), sec(T2), [prefix(P0)]
    lists: list[list[bytes | None]] = [[scan, spend], [scan, spend, tweak, tweak], []]
    lists += [[bad, spend, tweak] for bad in [*INVALID_SCALARS, None]]
    lists += [[scan, bad, tweak] for bad in [*INVALID_POINTS, None]]
    lists += [[scan, spend, bad] for bad in [*INVALID_POINTS, None]]
    calls += [([paid, bad, []], None) for bad in lists]

    skipped = [None, *INVALID_POINTS, sec(negate(P0))]
    calls += [
        ([[None, prefix(add(P0, L0))], [scan, spend, tweak], [*skipped, raw(L0)]], True),
        ([[0, None], [scan, spend, tweak], skipped], False),
        ([[], [scan, spend, tweak], []], False),
    ]
    check(db, "scan_silent_payments", calls)


@pytest.mark.parametrize("storage", ["duckdb", "parquet"])
def test_a_stored_table_is_filtered_and_scanned(storage: str, tmp_path: Path) -> None:
    """Both formats keep the three distinct tweaks in a dictionary."""
    path, parquet = tmp_path / "frigate.duckdb", tmp_path / "tweak.parquet"
    with duckdb.connect(path) as writer:
        create_tweaks(writer, 9000)
        writer.execute(f"COPY tweak TO '{parquet}'")
    table = "tweak" if storage == "duckdb" else f"'{parquet}'"
    found = column(
        connect("koblitz", path=path),
        f"""SELECT height FROM {table} WHERE height >= ? AND height % 3 <> 1
            AND scan_silent_payments(outputs, [?, ?, tweak_key], [?]) ORDER BY height""",
        *(1000, scalar(S2), raw(B2), raw(L0)),
    )
    assert found == [h for h in range(1000, 9000) if h % 3 != 1 and pays(h)]


def test_the_regtest_chain_by_both_of_frigates_old_queries(db: Connection) -> None:
    regtest = Regtest()
    regtest.create_table(db)
    scan, spend = literal(scalar(regtest.scan)), literal(sec(regtest.spend))
    query = "SELECT txid FROM chain WHERE {} ORDER BY txid"
    whole = query.format(f"scan_silent_payments(outputs, [{scan}, {spend}, tweak_key], ?::BLOB[])")
    assert column(db, whole, regtest.label_points) == regtest.txids

    key = f"""secp256k1_ec_pubkey_combine([{spend}, secp256k1_ec_pubkey_create(
        secp256k1_tagged_sha256('BIP0352/SharedSecret',
            secp256k1_ec_pubkey_tweak_mul(tweak_key, {scan}) || int_to_big_endian(0)))])"""
    unlabelled = column(db, query.format(f"list_contains(outputs, hash_prefix_to_int({key}, 1))"))
    assert unlabelled == column(db, whole, [])
    assert set() < set(unlabelled) < set(regtest.txids)

    labels = [sec(model.label_point(regtest.scan, label)) for label in regtest.labels]
    in_parts = query.format(f"secp256k1_xonly_key_match(outputs, {key}, ?)")
    assert column(db, in_parts, labels) == regtest.txids
