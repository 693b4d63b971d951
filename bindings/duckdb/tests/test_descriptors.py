"""`koblitz_scan` and `koblitz_matches`."""

from pathlib import Path

import model
import pytest
from harness import Connection, Regtest, column, connect, create_tweaks, error, literal, pays, value
from model import B2, B3, CASES, INVALID_POINTS, S2, S3, T2, add, raw, scalar, sec

DESCRIPTOR = model.descriptor(S2, B2)
P0 = model.first_output(S2, B2, T2)
KEY = scalar(P0[0])


@pytest.fixture
def db() -> Connection:
    return connect("koblitz")


def test_the_regtest_payments(db: Connection) -> None:
    regtest = Regtest()
    regtest.create_table(db)
    regtest.check_payments(db, "chain")
    query = "SELECT txid FROM chain WHERE koblitz_matches(?, tweak_key, outputs, ?) ORDER BY txid"
    assert column(db, query, regtest.descriptor, regtest.labels) == regtest.txids


def test_every_form_of_wallet_file_is_read(db: Connection) -> None:
    Regtest().create_table(db)
    cases = Path(__file__).parents[3] / "crates/koblitz-cli/tests/cases"
    query = """SELECT sum(len(koblitz_scan($1, tweak_key, output_keys, 'portable'))) FROM chain
        WHERE height >= koblitz_birth_height($1)"""
    births = {"two-descriptors.txt": 103, "signer-export.json": 0, "other-field-names.json": 100}
    for name, birth in births.items():
        text = (cases / name).read_text()
        assert value(db, query, text) == 31
        assert value(db, "SELECT koblitz_birth_height(?)", text) == birth


def test_a_payment_in_full(db: Connection) -> None:
    secret = sec(model.multiply(T2, S2))
    tweaks = [model.tagged(b"BIP0352/SharedSecret", secret + bytes([0, 0, 0, k])) for k in (0, 1)]
    label = int.from_bytes(model.tagged(b"BIP0352/Label", scalar(S2) + bytes(4)), "big")
    change_tweak = (int.from_bytes(tweaks[1], "big") + label) % model.N
    change = scalar(add(B2, model.multiply(model.G, change_tweak))[0])
    for tweak in (sec(T2), raw(T2)):
        # The first output is off the curve, as chain data may be.
        found = value(
            db, "SELECT koblitz_scan(?, ?, ?)", DESCRIPTOR, tweak, [scalar(5), change, KEY]
        )
        assert found == [
            dict(output=2, output_key=change, k=1, label=0, priv_key_tweak=scalar(change_tweak)),
            dict(output=3, output_key=KEY, k=0, label=None, priv_key_tweak=tweaks[0]),
        ]


def test_a_prefix_alone_is_no_payment(db: Connection) -> None:
    assert value(db, "SELECT koblitz_scan(?, ?, [?])", DESCRIPTOR, sec(T2), KEY[:8] * 4) == []


def test_labels_come_from_the_descriptor_and_the_list(db: Connection) -> None:
    def labels_found(suffix: str, label: int, listed: list[int]) -> list[int]:
        key = scalar(add(P0, model.label_point(S2, label))[0])
        query = "SELECT unnest(koblitz_scan(?, ?, [?], ?::BIGINT[])).label"
        return column(db, query, DESCRIPTOR + suffix, sec(T2), key, listed)

    assert labels_found("", 0, []) == [0]
    assert labels_found("", 3, []) == []
    assert labels_found("?ml=2", 3, [4]) == []
    assert labels_found("?ml=3", 3, []) == [3]
    assert labels_found("?ml=3", 2**32 - 1, [2**32 - 1]) == [2**32 - 1]


def test_wallets_that_vary_from_row_to_row(db: Connection) -> None:
    create_tweaks(db, 3000)
    query = """SELECT height FROM tweak
        WHERE koblitz_matches([?, ?, NULL][height % 3 + 1], tweak_key, outputs) ORDER BY height"""
    found = column(db, query, model.descriptor(S3, B3), DESCRIPTOR)
    assert found == [h for h in range(3000) if h % 3 == 1 and pays(h)]


def test_many_results_in_many_chunks(db: Connection) -> None:
    outputs = "CASE i % 4 WHEN 0 THEN [$3] WHEN 1 THEN [$4, $3] WHEN 2 THEN [$4] END"
    query = f"SELECT [p.output FOR p IN koblitz_scan($1, $2, {outputs})] FROM range(5000) t(i)"
    assert column(db, query, DESCRIPTOR, sec(T2), KEY, bytes(32)) == [[1], [2], [], None] * 1250


@pytest.mark.parametrize("function", ["koblitz_scan", "koblitz_matches"])
def test_a_null_argument_gives_null(db: Connection, function: str) -> None:
    outputs = [KEY] if function == "koblitz_scan" else CASES["U2"].outputs
    arguments = [DESCRIPTOR, sec(T2), outputs, [1], "cpu"]
    nulled = ", ".join(f"if(i = {i}, NULL, ?)" for i in range(5))
    *nulls, found = column(db, f"SELECT {function}({nulled}) FROM range(6) t(i)", *arguments)
    assert nulls == [None] * 5
    assert found


def test_malformed_arguments_are_errors(db: Connection) -> None:
    scan, tweak = "SELECT koblitz_scan(?, ?, ?::BLOB[], ?::BIGINT[])", sec(T2)
    matches = "SELECT koblitz_matches(?, ?, ?::BIGINT[])"
    for bad in INVALID_POINTS:
        cause = "is not a point" if len(bad) in (33, 64) else f"has {len(bad)} bytes"
        assert f"koblitz_scan: a tweak {cause}" in error(db, scan, DESCRIPTOR, bad, [KEY], [])
        assert f"koblitz_matches: a tweak {cause}" in error(db, matches, DESCRIPTOR, bad, [])
    assert "key has 33 bytes" in error(db, scan, DESCRIPTOR, tweak, [KEY, sec(P0)], [])
    assert "key is NULL" in error(db, scan, DESCRIPTOR, tweak, [KEY, None], [])
    for label in (-1, 2**32, None):
        assert "a label is" in error(db, scan, DESCRIPTOR, tweak, [KEY], [label])
    assert "1048576" in error(db, scan, DESCRIPTOR + "?ml=2000000", tweak, [KEY], [])


def test_try_finds_the_row_at_fault(db: Connection) -> None:
    create_tweaks(db, 40)
    db.execute("UPDATE tweak SET tweak_key = 'short' WHERE height = 17")
    query = """SELECT height FROM tweak
        WHERE outputs IS NOT NULL AND try(koblitz_matches(?, tweak_key, outputs)) IS NULL"""
    assert column(db, query, DESCRIPTOR) == [17]


def test_no_error_quotes_a_key(db: Connection) -> None:
    wif, tweak = model.wif(S2), literal(sec(T2))
    calls = [
        f"'{DESCRIPTOR}#00000000', {tweak}, []::BLOB[]",
        f"'{DESCRIPTOR[:-1]}', {tweak}, []::BLOB[]",
        f"'{wif}', {tweak}, []::BLOB[]",
        f"'{DESCRIPTOR}', '{wif}', []::BLOB[]",
        f"'{DESCRIPTOR}', {tweak}, []::BLOB[], '{wif}'",
    ]
    for call in calls:
        message = error(db, f"SELECT koblitz_scan({call})")
        assert "koblitz_scan: " in message
        assert not any(wif[i : i + 6] in message for i in range(len(wif) - 5))


def test_a_lone_null_far_into_a_chunk(db: Connection) -> None:
    query = "SELECT koblitz_matches(?, if(i = 100, NULL, ?), ?) FROM range(200) t(i)"
    found = column(db, query, DESCRIPTOR, sec(T2), CASES["U2"].outputs)
    assert found == [None if row == 100 else True for row in range(200)]
