"""A wallet and a faucet on regtest that owe nothing to koblitz: btclib derives, pays and signs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bitcoind import Node
from btclib.hashes import hash160, sha256
from btclib.script import sig_hash
from btclib.script.witness import Witness
from btclib.tx import OutPoint, Tx, TxIn, TxOut
from btclib_wallet import bip32
from btclib_wallet import silent_payments as sp
from btclib_wallet.mnemonic.bip39 import mxprv_from_mnemonic
from ecc.curves import bytes_from_point, mult
from ecc.ecc import dsa, ssa

KINDS = ("p2pkh", "p2sh", "p2wpkh", "p2wsh", "p2tr")
FAUCET_KEY = 0xFA0CE7
FAUCET_VALUE = 10_000_000

Output = tuple[bytes, int]


def public(key: int) -> bytes:
    return bytes_from_point(mult(key))


def push(data: bytes) -> bytes:
    return bytes([len(data)]) + data


def inner_script(kind: str, key: int) -> bytes:
    """What a P2SH or P2WSH output hides."""
    return script("p2wpkh", key) if kind == "p2sh" else push(public(key)) + b"\xac"


def script(kind: str, key: int) -> bytes:
    match kind:
        case "p2pkh":
            return b"\x76\xa9" + push(hash160(public(key))) + b"\x88\xac"
        case "p2sh":
            return b"\xa9" + push(hash160(inner_script(kind, key))) + b"\x87"
        case "p2wpkh":
            return b"\x00" + push(hash160(public(key)))
        case "p2wsh":
            return b"\x00" + push(sha256(inner_script(kind, key)))
        case _:
            return b"\x51" + push(public(key)[1:])


@dataclass(frozen=True)
class Coin:
    txid: str
    vout: int
    value: int
    kind: str
    key: int

    @property
    def name(self) -> str:
        return f"{self.txid}:{self.vout}"

    @property
    def script(self) -> bytes:
        return script(self.kind, self.key)


def signed(coins: Sequence[Coin], outputs: Sequence[Output]) -> Tx:
    inputs = [TxIn(OutPoint(coin.txid, coin.vout), sequence=0xFFFFFFFD) for coin in coins]
    tx = Tx(2, 0, inputs, [TxOut(value, paid) for paid, value in outputs])
    spent = [TxOut(coin.value, coin.script) for coin in coins]
    for at, (coin, txin) in enumerate(zip(coins, tx.vin, strict=True)):
        if coin.kind == "p2tr":
            txin.script_witness = Witness([bytes(64)])
            signature = ssa.sign_(sig_hash.from_tx(spent, tx, at, 0), coin.key).serialize()
            txin.script_witness = Witness([signature])
            continue
        inner = inner_script(coin.kind, coin.key)
        last = inner if coin.kind == "p2wsh" else public(coin.key)
        txin.script_sig = push(inner) if coin.kind == "p2sh" else b""
        txin.script_witness = Witness([] if coin.kind == "p2pkh" else [last])
        signature = dsa.sign_(sig_hash.from_tx(spent, tx, at, 1), coin.key).serialize() + b"\x01"
        if coin.kind == "p2pkh":
            txin.script_sig = push(signature) + push(last)
        else:
            txin.script_witness = Witness([signature, last])
    return tx


def as_hex(tx: Tx) -> str:
    return tx.serialize(include_witness=True).hex()


class Wallet:
    """The silent-payment keys of a phrase."""

    def __init__(self, phrase: str, passphrase: str = "", account: int = 0) -> None:
        self.master = mxprv_from_mnemonic(phrase, passphrase, "testnet")
        self.scan, self.spend = (self.derive(f"m/352h/1h/{account}h/{n}h/0") for n in (1, 0))

    def derive(self, path: str) -> int:
        return int.from_bytes(bip32.BIP32KeyData.b58decode(bip32.derive(self.master, path)).key)

    def address(self, label: int | None = None) -> str:
        if label is None:
            return sp.address_from_keys(mult(self.scan), mult(self.spend), "testnet")
        return sp.labeled_address_from_keys(self.scan, mult(self.spend), label, "testnet")

    def find(self, tx: Tx, spent: Sequence[bytes], labels: Sequence[int]) -> list[Coin]:
        """The outputs that pay it, given the script that each input spends."""
        keys = [
            sp.pub_key_from_input(paid, txin.script_sig, txin.script_witness)
            for paid, txin in zip(spent, tx.vin, strict=True)
        ]
        total = sp.pub_key_sum([key for key in keys if key])
        tweak = sp.tweak_data([txin.prev_out for txin in tx.vin], total)
        scripts = [output.script_pub_key.script for output in tx.vout]
        taproot = [paid[2:] for paid in scripts if paid[0] == 0x51]
        known = sp.label_lookup(self.scan, labels)
        coins = []
        for found in sp.scan_outputs(self.scan, mult(self.spend), tweak, taproot, known):
            key = sp.prv_key_from_tweak(self.spend, found.prv_key_tweak)
            vout = scripts.index(script("p2tr", key))
            coins.append(Coin(tx.id.hex(), vout, tx.vout[vout].value, "p2tr", key))
        return sorted(coins, key=lambda coin: coin.vout)


class Faucet:
    """Mines, and holds confirmed coins. Each pays once, so no payment depends on another."""

    def __init__(self, node: Node, coins: int) -> None:
        self.node, self.blocks = node, itertools.count()
        first = self.mine(to=script("p2wpkh", FAUCET_KEY))
        node.call("generatetodescriptor", 100, "raw(51)")
        coinbase = node.call("getblock", first)["tx"][0]
        kinds = ["p2wpkh", "p2wsh"] * coins
        outputs = [(script(kind, FAUCET_KEY), FAUCET_VALUE) for kind in kinds]
        rest = 50 * 10**8 - len(outputs) * FAUCET_VALUE - 100_000
        reward = Coin(coinbase, 0, 50 * 10**8, "p2wpkh", FAUCET_KEY)
        txid = self.send(signed([reward], [*outputs, (script("p2wpkh", 1), rest)]))
        self.mine()
        self.coins = [Coin(txid, at, FAUCET_VALUE, k, FAUCET_KEY) for at, k in enumerate(kinds)]

    def take(self, kind: str = "p2wpkh") -> Coin:
        """A transaction that spends only a `p2wsh` coin has no tweak."""
        coin = next(coin for coin in self.coins if coin.kind == kind)
        self.coins.remove(coin)
        return coin

    def send(self, tx: Tx) -> str:
        return str(self.node.call("sendrawtransaction", as_hex(tx), 0))

    def mine(self, txids: Sequence[str] | None = None, to: bytes = b"") -> str:
        """A block with these transactions, or the whole mempool, that is unlike any before it."""
        to = to or script("p2wpkh", 2 + next(self.blocks))
        if txids is None:
            return str(self.node.call("generatetodescriptor", 1, f"raw({to.hex()})")[0])
        return str(self.node.call("generateblock", f"raw({to.hex()})", txids)["hash"])

    def undo(self, depth: int) -> None:
        height = self.node.call("getblockcount") - depth + 1
        self.node.call("invalidateblock", self.node.call("getblockhash", height))

    def transfer(self, coin: Coin, outputs: Sequence[Output], fee: int = 1000) -> Tx:
        """With change to a script that is not taproot."""
        change = coin.value - sum(value for _, value in outputs) - fee
        return signed([coin], [*outputs, (script("p2wpkh", 1), change)])

    def pay(
        self,
        wallet: Wallet,
        amounts: Sequence[tuple[int | None, int]],
        coin: Coin | None = None,
        fee: int = 1000,
    ) -> list[Coin]:
        """Pays each amount to its label, with k counting up."""
        coin = coin or self.take()
        addresses = [wallet.address(label) for label, _ in amounts]
        inputs: Any = [(coin.key, coin.script)]
        keys = sp.output_keys(inputs, [OutPoint(coin.txid, coin.vout)], addresses, "testnet")
        outputs = [(b"\x51" + push(key), n) for key, (_, n) in zip(keys, amounts, strict=True)]
        tx = self.transfer(coin, outputs, fee)
        self.send(tx)
        return wallet.find(tx, [coin.script], [m for m, _ in amounts if m is not None])

    def reuse(self, paid: Coin, value: int, kind: str) -> Coin:
        """Sends to the key of `paid` again, from a coin of this kind."""
        txid = self.send(self.transfer(self.take(kind), [(paid.script, value)]))
        return Coin(txid, 0, value, "p2tr", paid.key)

    def spend(self, coin: Coin, kind: str = "p2wpkh", fee: int = 500) -> str:
        return self.send(signed([coin], [(script(kind, 1), coin.value - fee)]))
