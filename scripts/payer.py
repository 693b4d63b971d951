"""Makes silent payments to the bundled wallet on regtest, with no help from koblitz.

The coins are taproot outputs with the script OP_TRUE, so they count as inputs and need no signature.
"""

import functools
import hashlib
import json
from dataclasses import dataclass

from curve import G, Point, add, lift, multiply, sec, tagged
from regtest import EXAMPLES

WALLET = json.loads((EXAMPLES / "wallet.json").read_text())


def times(scalar: bytes, point: Point) -> Point:
    return multiply(point, int.from_bytes(scalar))


def display_hash(data: bytes) -> str:
    return hashlib.sha256(hashlib.sha256(data).digest()).digest()[::-1].hex()


def taproot(key: Point) -> bytes:
    return b"\x51\x20" + sec(key)[1:]


@functools.cache
def paid_script(tweak: Point) -> bytes:
    """The script of the wallet's first output in a transaction with this tweak."""
    shared = times(bytes.fromhex(WALLET["scan_priv_key"]), tweak)
    offset = times(tagged(b"BIP0352/SharedSecret", sec(shared) + bytes(4)), G)
    return taproot(add(lift(WALLET["spend_pub_key"]), offset))


LEAF = tagged(b"TapLeaf", b"\xc0\x01\x51")
COIN_KEY = add(G, times(tagged(b"TapTweak", sec(G)[1:] + LEAF), G))
COIN_DESCRIPTOR = f"raw({taproot(COIN_KEY).hex()})"
WITNESS = b"\x02\x01\x51\x21" + bytes([0xC0 + COIN_KEY[1] % 2]) + sec(G)[1:]


@dataclass(frozen=True)
class Transaction:
    txid: str
    hex: str


def spend(coinbase: str, value: int, script: bytes | None = None) -> Transaction:
    """Sends `value` from a coinbase's output at COIN_DESCRIPTOR to `script`, or else the wallet."""
    outpoint = bytes.fromhex(coinbase)[::-1] + bytes(4)
    if script is None:
        key = b"\x02" + sec(COIN_KEY)[1:]
        script = paid_script(times(tagged(b"BIP0352/Inputs", outpoint + key), lift(key.hex())))
    inputs = b"\x01" + outpoint + b"\x00\xfd\xff\xff\xff"
    outputs = b"\x01" + value.to_bytes(8, "little") + bytes([len(script)]) + script
    version, lock_time = (2).to_bytes(4, "little"), bytes(4)
    whole = version + b"\x00\x01" + inputs + outputs + WITNESS + lock_time
    return Transaction(display_hash(version + inputs + outputs + lock_time), whole.hex())
