"""Send, scan and spend. embit builds the transactions, and coincurve is libsecp256k1."""

import json
import pickle
from hashlib import sha256
from typing import Any

import pytest
from conftest import DATA

import koblitz
from koblitz import SecretKey, SenderInput, Wallet

coincurve = pytest.importorskip("coincurve")
transactions = pytest.importorskip("embit.transaction")
Script = pytest.importorskip("embit.script").Script

TXID = bytes(range(32)).hex()
SCAN, SPEND, SENDER = (SecretKey(bytes([byte]) * 32) for byte in (1, 2, 3))
FUNDS = b"\x51\x20" + SENDER.x_only_public_key()
WALLET = Wallet(SCAN, SPEND, labels=[7])
ADDRESSES = [WALLET.address(network="mainnet"), WALLET.address(7, network="mainnet")]


def unsigned(txid: str, vout: int, scripts: list[bytes]) -> Any:
    inputs = [transactions.TransactionInput(bytes.fromhex(txid), vout)]
    outputs = [transactions.TransactionOutput(500 + i, Script(s)) for i, s in enumerate(scripts)]
    return transactions.Transaction(vin=inputs, vout=outputs)


def paying() -> Any:
    scripts = koblitz.send([SenderInput(TXID, 5, FUNDS, SENDER)], ADDRESSES)
    tx = unsigned(TXID, 5, [b"\x6a", *scripts])
    signature = SENDER.sign_schnorr(tx.sighash_taproot(0, [Script(FUNDS)], [9000]))
    tx.vin[0].witness = transactions.Witness([signature])
    return tx


def tagged(tag: bytes, data: bytes) -> bytes:
    return sha256(sha256(tag).digest() * 2 + data).digest()


def test_send_scan_and_spend() -> None:
    tx = paying()
    key = coincurve.PublicKey(b"\x02" + FUNDS[2:])
    outpoint = bytes.fromhex(TXID)[::-1] + (5).to_bytes(4, "little")
    tweak = key.multiply(tagged(b"BIP0352/Inputs", outpoint + key.format()))
    assert koblitz.transaction_tweak(tx.serialize(), [FUNDS]) == tweak.format()
    shared = tweak.multiply(SCAN.to_secret_bytes()).format()

    first, second = WALLET.payments(tx.serialize(), [FUNDS])
    assert first.priv_key_tweak == tagged(b"BIP0352/SharedSecret", shared + bytes(4))
    assert (first.txid, first.vout, first.value, first.label) == (tx.txid().hex(), 1, 501, None)
    assert (second.vout, second.value, second.label, second.k) == (2, 502, 7, 1)

    for payment in (first, second):
        script = tx.vout[payment.vout].script_pubkey
        sweep = unsigned(payment.txid, payment.vout, [FUNDS])
        sighash = sweep.sighash_taproot(0, [script], [payment.value])
        signature = payment.spending_key(SPEND).sign_schnorr(sighash)
        assert coincurve.PublicKeyXOnly(script.data[2:]).verify(signature, sighash)
    with pytest.raises(koblitz.Error, match="does not belong"):
        first.spending_key(SCAN)


def test_a_payment_names_its_output_whatever_the_order() -> None:
    tx = paying()
    tx.vout.reverse()
    found = WALLET.payments(tx.serialize(), [FUNDS])
    assert [(p.vout, p.value, p.k) for p in found] == [(0, 502, 1), (1, 501, 0)]


def test_a_wallet_from_keys() -> None:
    watcher = pickle.loads(pickle.dumps(Wallet(SCAN, SPEND.public_key(), labels=[7])))
    raw = paying().serialize()
    assert watcher.payments(raw, [FUNDS]) == WALLET.payments(raw, [FUNDS]) != []
    with pytest.raises(koblitz.Error, match="SecretKey, or a public key"):
        Wallet(SCAN, SPEND.to_secret_bytes())

    address = koblitz.Address(f" {ADDRESSES[0].upper()}\n")
    assert (str(address), address.network) == (ADDRESSES[0], "mainnet")
    assert (address.scan_key, address.spend_key) == (SCAN.public_key(), SPEND.public_key())
    inputs = [SenderInput(TXID, 5, FUNDS, SENDER)]
    assert koblitz.send(inputs, [address]) == koblitz.send(inputs, ADDRESSES[:1])


def test_what_would_lose_a_payment_raises() -> None:
    raw = paying().serialize()
    for transaction, scripts, message in [
        (raw, [], "0 spent scripts for 1 inputs"),
        (raw, [b"\x00\x14" + bytes(20)], "does not fit"),
        (raw[:-1], [FUNDS], "the transaction"),
        (raw + b"\0", [FUNDS], "the transaction"),
        (b"psbt\xff" + raw, [FUNDS], "PSBT"),
        (unsigned(TXID, 5, [FUNDS]).serialize(), [FUNDS], "input 0 has no signature"),
    ]:
        with pytest.raises(koblitz.Error, match=message):
            WALLET.payments(transaction, scripts)
    assert koblitz.transaction_tweak(unsigned(TXID, 5, [b"\x6a"]).serialize(), [FUNDS]) is None

    for given, addresses, message in [
        (SenderInput(TXID, 5, FUNDS, SPEND), ADDRESSES, "input 0 does not match"),
        (SenderInput.ineligible(TXID, 5, FUNDS), ADDRESSES, "needs its key"),
        (SenderInput(TXID, 5, FUNDS, SENDER), [ADDRESSES[0], ADDRESSES[0][:-1]], "recipient 1"),
    ]:
        with pytest.raises(koblitz.Error, match=message):
            koblitz.send([given], addresses)
    with pytest.raises(koblitz.Error, match="another network"):
        koblitz.send([SenderInput(TXID, 5, FUNDS, SENDER)], ADDRESSES, network="signet")
    with pytest.raises(koblitz.Error, match="txid"):
        SenderInput(TXID[2:], 5, FUNDS, SENDER)


def vector_cases(side: str) -> list[tuple[Any, Any]]:
    cases = json.loads((DATA / "vectors/bip352/send_and_receive_test_vectors.json").read_text())
    assert len(cases) == 28
    return [(test["given"], test["expected"]) for case in cases for test in case[side]]


def witness_of(vin: Any) -> Any:
    return transactions.Witness.parse(bytes.fromhex(vin["txinwitness"] or "00"))


def script_of(vin: Any) -> bytes:
    return bytes.fromhex(vin["prevout"]["scriptPubKey"]["hex"])


def sender_input(vin: Any, counted: list[str]) -> SenderInput:
    key, script = SecretKey(bytes.fromhex(vin["private_key"])), script_of(vin)
    place = (vin["txid"], vin["vout"], script)
    if script[0] == 0xA9 and not vin["txinwitness"].endswith(key.public_key().hex()):
        return SenderInput.ineligible(*place)
    if key.x_only_public_key().hex() in [public[2:] for public in counted]:
        return SenderInput(*place, key)
    if script[0] != 0x51:
        return SenderInput.uncompressed(*place, key.public_key())
    leaf = witness_of(vin).items[1]
    root = tagged(b"TapLeaf", bytes([0xC0, len(leaf)]) + leaf)
    return SenderInput.unspendable_taproot(*place, root)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the outside test data")
def test_bip352_sending_vectors() -> None:
    for given, expected in vector_cases("sending"):
        inputs = [sender_input(vin, expected["input_pub_keys"]) for vin in given["vin"]]
        addresses = [to["address"] for to in given["recipients"] for _ in range(to.get("count", 1))]
        if expected["outputs"] == [[]]:
            with pytest.raises(koblitz.Error, match="no input is eligible|sum to zero|exceeds"):
                koblitz.send(inputs, addresses)
        else:
            keys = {script[2:].hex() for script in koblitz.send(inputs, addresses)}
            assert keys in map(set, expected["outputs"])
