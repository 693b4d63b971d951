import csv
import json
import pickle
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import pytest
from conftest import DATA, REGTEST

import koblitz
from koblitz import SecretKey

ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
DIGEST = sha256(b"hello").digest()


def key_of(number: int) -> SecretKey:
    return SecretKey(number.to_bytes(32))


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the outside test data")
def test_bip340_vectors() -> None:
    [path] = (DATA / "vectors/bip340").glob("*.csv")
    items, expected = [], []
    for row in csv.DictReader(path.read_text().splitlines()):
        names = ("secret key", "aux_rand", "signature", "message", "public key")
        secret, aux_rand, signature, message, public = (bytes.fromhex(row[n]) for n in names)
        if secret:
            assert SecretKey(secret).x_only_public_key() == public
            assert SecretKey(secret).sign_schnorr(message, aux_rand) == signature
        items.append((signature, message, public))
        expected.append(row["verification result"] == "TRUE")
        try:
            assert koblitz.verify_schnorr(*items[-1]) == expected[-1]
        except koblitz.Error:
            assert "public key" in row["comment"]
    assert len(items) >= 15
    assert koblitz.verify_schnorr_batch([*items, (b"", b"", b"")]) == [*expected, False]


def test_ecdsa_singly_and_past_a_chunk() -> None:
    key = key_of(7)
    low, public = key.sign_ecdsa(DIGEST), key.public_key()
    high = low[:32] + (ORDER - int.from_bytes(low[32:])).to_bytes(32)
    assert koblitz.verify_ecdsa(low, DIGEST, key.public_key(compressed=False))
    assert not koblitz.verify_ecdsa(high, DIGEST, public)
    assert koblitz.verify_ecdsa(high, DIGEST, public, accept_high_s=True)
    assert koblitz.signature_from_der(koblitz.signature_to_der(high)) == high

    items = [(low, DIGEST, public), (high, DIGEST, public), (low, bytes(32), public)]
    items += [(b"", DIGEST, public), (low, b"", public), (low, DIGEST, bytes(33)), items[0]]
    verdicts = [True, False, False, False, False, False, True]
    assert koblitz.verify_ecdsa_batch(iter(items * 600)) == verdicts * 600
    assert koblitz.verify_ecdsa_batch(items[:3], accept_high_s=True) == [True, True, False]
    assert koblitz.verify_ecdsa_batch([]) == []


def test_ecdh_hashes_the_product() -> None:
    assert key_of(3).ecdh(key_of(5).public_key()) == sha256(key_of(15).public_key()).digest()


def test_every_payment_can_be_spent(wallet: koblitz.Wallet) -> None:
    spend = SecretKey(bytes.fromhex(json.loads(Path(wallet.name).read_text())["spend_priv_key"]))
    found = koblitz.scan(REGTEST / "blocks", wallet)
    keys = [spend.add_tweak(bytes.fromhex(tweak)) for tweak in found["priv_key_tweak"].to_pylist()]
    assert [key.x_only_public_key().hex() for key in keys] == found["output_key"].to_pylist() != []


def test_secrets_are_fresh_and_hidden() -> None:
    key = SecretKey.generate()
    assert key.to_secret_bytes() != SecretKey.generate().to_secret_bytes()
    assert key.sign_schnorr(b"") != key.sign_schnorr(b"")
    assert repr(key) == "<koblitz.SecretKey>"
    with pytest.raises(TypeError):
        pickle.dumps(key)


def test_malformed_arguments_raise() -> None:
    for number in (0, ORDER, ORDER + 1):
        with pytest.raises(koblitz.Error, match="above zero and below the group order"):
            key_of(number)
    key = key_of(1)
    cases: list[tuple[Callable[[bytes], object], int, str]] = [
        (key.sign_ecdsa, 31, "32 bytes"),
        (key.add_tweak, 33, "32 bytes"),
        (key.ecdh, 33, "not on the curve"),
        (koblitz.signature_from_der, 70, "malformed"),
    ]
    for call, size, message in cases:
        with pytest.raises(koblitz.Error, match=message):
            call(bytes(size))
    with pytest.raises(koblitz.Error, match="public key"):
        koblitz.verify_ecdsa(key.sign_ecdsa(DIGEST), DIGEST, b"")
