"""Makes silent payments to the bundled wallet on regtest, with no help from koblitz.

The coins are taproot outputs with the script OP_TRUE, so they count as inputs and need no signature.
"""

import functools
import hashlib
import json
from dataclasses import dataclass

from regtest import EXAMPLES

Point = tuple[int, int]

P = 2**256 - 2**32 - 977
G = (
    0x79BE667EF9DCBBAC55A06295CE870B07029BFCDB2DCE28D959F2815B16F81798,
    0x483ADA7726A3C4655DA4FBFC0E1108A8FD17B448A68554199C47D08FFB10D4B8,
)
WALLET = json.loads((EXAMPLES / "wallet.json").read_text())


def add(a: Point, b: Point) -> Point:
    """Sums of hashed points never reach infinity."""
    rise, run = (3 * a[0] ** 2, 2 * a[1]) if a == b else (b[1] - a[1], b[0] - a[0])
    slope = rise * pow(run, -1, P)
    x = (slope**2 - a[0] - b[0]) % P
    return x, (slope * (a[0] - x) - a[1]) % P


def times(scalar: bytes, point: Point) -> Point:
    total = point
    for bit in f"{int.from_bytes(scalar):b}"[1:]:
        total = add(total, total)
        if bit == "1":
            total = add(total, point)
    return total


def encode(point: Point) -> bytes:
    return bytes([2 + point[1] % 2]) + point[0].to_bytes(32)


def decode(key: bytes) -> Point:
    x = int.from_bytes(key[1:])
    y = pow(x**3 + 7, (P + 1) // 4, P)
    return x, y if y % 2 == key[0] % 2 else P - y


def tagged(tag: str, message: bytes) -> bytes:
    return hashlib.sha256(2 * hashlib.sha256(tag.encode()).digest() + message).digest()


def display_hash(data: bytes) -> str:
    return hashlib.sha256(hashlib.sha256(data).digest()).digest()[::-1].hex()


def taproot(key: Point) -> bytes:
    return b"\x51\x20" + encode(key)[1:]


@functools.cache
def paid_script(tweak: Point) -> bytes:
    """The script of the wallet's first output in a transaction with this tweak."""
    shared = times(bytes.fromhex(WALLET["scan_priv_key"]), tweak)
    offset = times(tagged("BIP0352/SharedSecret", encode(shared) + bytes(4)), G)
    return taproot(add(decode(bytes.fromhex(WALLET["spend_pub_key"])), offset))


LEAF = tagged("TapLeaf", b"\xc0\x01\x51")
COIN_KEY = add(G, times(tagged("TapTweak", encode(G)[1:] + LEAF), G))
COIN_DESCRIPTOR = f"raw({taproot(COIN_KEY).hex()})"
WITNESS = b"\x02\x01\x51\x21" + bytes([0xC0 + COIN_KEY[1] % 2]) + encode(G)[1:]


@dataclass(frozen=True)
class Transaction:
    txid: str
    hex: str


def spend(coinbase: str, value: int, script: bytes | None = None) -> Transaction:
    """Sends `value` from a coinbase's output at COIN_DESCRIPTOR to `script`, or else the wallet."""
    outpoint = bytes.fromhex(coinbase)[::-1] + bytes(4)
    if script is None:
        key = b"\x02" + encode(COIN_KEY)[1:]
        script = paid_script(times(tagged("BIP0352/Inputs", outpoint + key), decode(key)))
    inputs = b"\x01" + outpoint + b"\x00\xfd\xff\xff\xff"
    outputs = b"\x01" + value.to_bytes(8, "little") + bytes([len(script)]) + script
    version, lock_time = (2).to_bytes(4, "little"), bytes(4)
    whole = version + b"\x00\x01" + inputs + outputs + WITNESS + lock_time
    return Transaction(display_hash(version + inputs + outputs + lock_time), whole.hex())
