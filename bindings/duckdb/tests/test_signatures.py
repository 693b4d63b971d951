"""`koblitz_verify_ecdsa` and `koblitz_verify_schnorr`."""

import json

import model
import pytest
from harness import DATA, Connection, column, connect, error, read_csv, value
from model import G, N, S1, multiply, scalar, sec

needs_vectors = pytest.mark.skipif(not DATA.exists(), reason="needs KOBLITZ_TEST_DATA")

KEY = multiply(G, S1)
HASH = model.tagged(b"test", b"message")
R = multiply(G, 12345)[0]
LOW_S, HIGH_S = sorted(
    sign * pow(12345, -1, N) * (int.from_bytes(HASH, "big") + R * S1) % N for sign in (1, -1)
)
SIGNATURE = scalar(R) + scalar(LOW_S)


def sign_schnorr(secret: int, nonce: int) -> bytes:
    key, point = multiply(G, secret), multiply(G, nonce)
    challenge = model.tagged(b"BIP0340/challenge", scalar(point[0]) + scalar(key[0]) + HASH)
    secret, nonce = secret * (-1) ** (key[1] % 2), nonce * (-1) ** (point[1] % 2)
    return scalar(point[0]) + scalar((nonce + int.from_bytes(challenge, "big") * secret) % N)


SCHNORR_SIGNATURE = sign_schnorr(S1, 54321)


@pytest.fixture
def db() -> Connection:
    return connect("koblitz")


def der(r: int, s: int) -> bytes:
    integers = [n.to_bytes(n.bit_length() // 8 + 1, "big") for n in (r, s)]
    body = b"".join(bytes([2, len(integer)]) + integer for integer in integers)
    return bytes([0x30, len(body)]) + body


def verify_all(db: Connection, call: str, rows: list[list[bytes | None]]) -> list[bool | None]:
    """Runs `call` over the columns s, m and k."""
    source = "SELECT unnest(?::BLOB[]) s, unnest(?::BLOB[]) m, unnest(?::BLOB[]) k"
    return column(db, f"SELECT {call} FROM ({source})", *map(list, zip(*rows)))


def test_ecdsa_forms_and_the_high_s_policy(db: Connection) -> None:
    key, uncompressed = sec(KEY), b"\x04" + scalar(KEY[0]) + scalar(KEY[1])
    cases: list[tuple[list[bytes | None], bool | None, bool | None]] = [
        ([SIGNATURE, HASH, key], True, True),
        ([b"", HASH, key], False, False),
        ([der(R, LOW_S), HASH, uncompressed], True, True),
        ([der(R, LOW_S) + b"\x01", HASH, key], False, False),
        ([scalar(R) + scalar(HIGH_S), HASH, key], False, True),
        ([der(R, HIGH_S), HASH, key], False, True),
        ([der(R, LOW_S + N), HASH, key], False, False),
        ([scalar(R) + scalar(0), HASH, key], False, False),
        ([scalar(R) + scalar(N), HASH, key], False, False),
        ([scalar(R) + scalar(N + 1), HASH, key], False, False),
        ([SIGNATURE, bytes(32), key], False, False),
        ([SIGNATURE, HASH, sec(G)], False, False),
        ([None, HASH, key], None, None),
        ([SIGNATURE, None, key], None, None),
        ([SIGNATURE, HASH, None], None, None),
    ] * 150
    rows = [case[0] for case in cases]
    assert verify_all(db, "koblitz_verify_ecdsa(s, m, k)", rows) == [case[1] for case in cases]
    assert verify_all(db, "koblitz_verify_ecdsa(s, m, k, true)", rows) == [c[2] for c in cases]


def test_malformed_keys_and_hashes_are_errors(db: Connection) -> None:
    ecdsa, schnorr = (
        "SELECT koblitz_verify_ecdsa(?, ?, ?)",
        "SELECT koblitz_verify_schnorr(?, ?, ?)",
    )
    assert "key has 64 bytes" in error(db, ecdsa, b"", HASH, model.raw(KEY))
    assert "not a point" in error(db, ecdsa, SIGNATURE, HASH, model.OFF_CURVE[0])
    assert "hash has 31 bytes" in error(db, ecdsa, SIGNATURE, HASH[1:], sec(KEY))
    assert "key has 33 bytes" in error(db, schnorr, SIGNATURE, HASH, sec(KEY))
    assert "not a point" in error(db, schnorr, SIGNATURE, HASH, scalar(5))
    assert value(db, schnorr, SCHNORR_SIGNATURE, HASH, scalar(KEY[0])) is True
    assert value(db, schnorr, SCHNORR_SIGNATURE[1:], HASH, scalar(KEY[0])) is False


@needs_vectors
def test_the_bip_340_vectors(db: Connection) -> None:
    rows: list[list[bytes | None]] = []
    expected = []
    for vector in read_csv(DATA / "vectors/bip340/test-vectors.csv"):
        row = [bytes.fromhex(vector[name]) for name in ("signature", "message", "public key")]
        if vector["comment"].startswith("public key"):
            assert "not a point" in error(db, "SELECT koblitz_verify_schnorr(?, ?, ?)", *row)
        else:
            rows.append([*row])
            expected.append(vector["verification result"] == "TRUE")
    assert len(rows) == 17
    assert verify_all(db, "koblitz_verify_schnorr(s, m, k)", rows * 150) == expected * 150


@needs_vectors
def test_the_rfc_6979_vectors(db: Connection) -> None:
    vectors = json.loads((DATA / "vectors/ecdsa/rfc6979.json").read_text())["valid"]
    rows: list[list[bytes | None]] = [
        [bytes.fromhex(vector[name]) for name in ("signature", "m", "d")] for vector in vectors
    ]
    call = "koblitz_verify_ecdsa(s, m, secp256k1_ec_pubkey_create(k))"
    assert verify_all(db, call, rows) == [True] * 520
