"""What a wallet used coincurve for, compared with it."""

import json

import pytest
from conftest import DATA

import koblitz
from koblitz import SecretKey, Xpriv, Xpub

coincurve = pytest.importorskip("coincurve")

SECRET, TWEAK, DIGEST = (bytes([byte]) * 32 for byte in (1, 2, 3))
KEY = SecretKey(SECRET)
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs the outside test data")


def test_public_key_arithmetic() -> None:
    theirs, public = coincurve.PublicKey.from_secret(SECRET), KEY.public_key()
    other = coincurve.PublicKey.from_secret(TWEAK)
    assert koblitz.public_key_add_tweak(public, TWEAK) == theirs.add(TWEAK).format()
    assert koblitz.public_key_mul_tweak(public, TWEAK) == theirs.multiply(TWEAK).format()
    assert KEY.mul_tweak(TWEAK).public_key() == theirs.multiply(TWEAK).format()
    assert koblitz.public_key_combine([public, other.format()]) == theirs.combine([other]).format()
    assert koblitz.public_key_convert(public, compressed=False) == theirs.format(False)
    negated = koblitz.public_key_negate(public)
    assert negated == KEY.negate().public_key() == bytes([public[0] ^ 1]) + public[1:]
    with pytest.raises(koblitz.Error, match="infinity"):
        koblitz.public_key_combine([public, negated])
    with pytest.raises(koblitz.Error, match="x-only"):
        koblitz.public_key_negate(public[1:])


def test_recovery_and_grinding() -> None:
    for digest in (bytes([byte]) * 32 for byte in range(8)):
        signature = KEY.sign_ecdsa_recoverable(digest)
        assert signature == coincurve.PrivateKey(SECRET).sign_recoverable(digest, hasher=None)
        assert koblitz.recover_public_key(signature, digest) == KEY.public_key()
        ground = KEY.sign_ecdsa(digest, low_r=True)
        assert ground[0] < 0x80 and koblitz.verify_ecdsa(ground, digest, KEY.public_key())
    for bad, message in [(signature[:64], "65 bytes"), (signature[:64] + b"\x1b", "recovery id")]:
        with pytest.raises(koblitz.Error, match=message):
            koblitz.recover_public_key(bad, digest)


@pytest.mark.parametrize("sighash", [b"", b"\x01"])
def test_der_in_place_of_compact_is_named(sighash: bytes) -> None:
    der = coincurve.PrivateKey(SECRET).sign(DIGEST, hasher=None) + sighash
    with pytest.raises(koblitz.Error, match="in DER.*signature_from_der"):
        koblitz.verify_ecdsa(der, DIGEST, KEY.public_key())
    with pytest.raises(koblitz.Error, match="in DER"):
        koblitz.recover_public_key(der, DIGEST)
    with pytest.raises(koblitz.Error, match="in DER"):
        koblitz.signature_to_der(der)
    with pytest.warns(UserWarning, match="in DER"):
        assert koblitz.verify_ecdsa_batch([(der, DIGEST, KEY.public_key())]) == [False]


@needs_data
def test_bip341_vectors() -> None:
    vectors = json.loads((DATA / "vectors/bip341/wallet-test-vectors.json").read_text())
    spends = vectors["keyPathSpending"][0]["inputSpending"]
    assert len(spends) == 7
    for spend in spends:
        internal = SecretKey(bytes.fromhex(spend["given"]["internalPrivkey"]))
        root = bytes.fromhex(spend["given"]["merkleRoot"] or "") or None
        key = internal.taproot_tweak(root)
        assert key.to_secret_bytes().hex() == spend["intermediary"]["tweakedPrivkey"]
        expected = (key.x_only_public_key(), key.public_key()[0] & 1)
        assert koblitz.taproot_tweak(internal.x_only_public_key(), root) == expected


def test_bip32() -> None:
    bip32 = pytest.importorskip("embit.bip32")
    theirs, master = bip32.HDKey.from_seed(SECRET), Xpriv.from_seed(SECRET)
    assert master.xpub().fingerprint() == theirs.my_fingerprint
    account, theirs = master.derive("m/352'/0h/0h"), theirs.derive("m/352h/0h/0h")
    assert Xpriv(account.to_secret_text()).to_secret_text() == theirs.to_base58()
    assert account.derive("1h/0").secret_key().to_secret_bytes() == theirs.derive("1h/0").secret
    assert Xpub(theirs.to_public().to_base58()) == account.xpub()
    assert account.xpub().derive("0/7").public_key() == theirs.derive("0/7").sec()
    assert str(Xpriv.from_seed(SECRET, network="signet").xpub()).startswith("tpub")
    assert repr(master) == str(master) == "<koblitz.Xpriv>"
    with pytest.raises(koblitz.Error, match="needs a private key"):
        account.xpub().derive("0h")
