"""Keys and outputs by big integers, and the published test cases of Frigate's extensions."""

import hashlib
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).parents[3] / "scripts"))

# The tests take these from here too.
from curve import G as G  # noqa: E402
from curve import P as P  # noqa: E402
from curve import Point as Point  # noqa: E402
from curve import add as add  # noqa: E402
from curve import lift as lift  # noqa: E402
from curve import multiply as multiply  # noqa: E402
from curve import sec as sec  # noqa: E402
from curve import tagged as tagged  # noqa: E402

N = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def scalar(value: int) -> bytes:
    return value.to_bytes(32, "big")


def raw(point: Point) -> bytes:
    return scalar(point[0])[::-1] + scalar(point[1])[::-1]


def prefix(point: Point) -> int:
    return int.from_bytes(scalar(point[0])[:8], "big", signed=True)


def negate(point: Point) -> Point:
    return point[0], P - point[1]


def tagged_point(tag: bytes, message: bytes) -> Point:
    return multiply(G, int.from_bytes(tagged(tag, message), "big"))


def label_point(scan: int, label: int) -> Point:
    return tagged_point(b"BIP0352/Label", scalar(scan) + label.to_bytes(4, "big"))


def first_output(scan: int, spend: Point, tweak: Point) -> Point:
    return add(spend, tagged_point(b"BIP0352/SharedSecret", sec(multiply(tweak, scan)) + bytes(4)))


def wif(key: int) -> str:
    payload = b"\xef" + scalar(key) + b"\x01"
    checksum = hashlib.sha256(hashlib.sha256(payload).digest()).digest()[:4]
    number, text = int.from_bytes(payload + checksum, "big"), ""
    while number:
        number, digit = divmod(number, 58)
        text = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"[digit] + text
    return text


def descriptor(scan: int, spend: Point) -> str:
    return f"sp({wif(scan)},{sec(spend).hex()})"


S1 = 0x0278927476E92CAA3912937A7F003E45C741DDC47D80D70AE8F35C0C7F3C78FD
S2 = 0x0F694E068028A717F8AF6B9411F9A133DD3565258714CC226594B34DB90C1F2C
S3 = 0x11B7A82E06CA2648D5FDED2366478078EC4FC9DC1D8FF487518226F229D768FD
B2 = lift("025cc9856d6f8375350e123978daac200c260cb5b5ae83106cab90484dcd8fcf36")
B3 = lift("03ecd43b9fdad484ff57278b21878b844276ce390622d03dd0cfb4288b7e02a6f5")
T1 = lift("02ef8ef523cd9e1a96dc497886b69cfc28474207c5679252541288869af65ee7f9")
T2 = lift("024ac253c216532e961988e2a8ce266a447c894c781e52ef6cee902361db960004")
T3 = lift("0314bec14463d6c0181083d607fecfba67bb83f95915f6f247975ec566d5642ee8")
L0 = lift("034e52d154b56ffe17964bd72e1dc4478c956f3fa29e1ea7e8bdee2d2a21f963cd")

INVALID_SCALARS = [scalar(0), scalar(N), scalar(N + 1), b"", scalar(S2)[1:], scalar(S2) + b"\0"]
OFF_CURVE = [b"\x02" + scalar(5), b"\x02" + scalar(P + 1), raw((T2[0], T2[1] + 1)), bytes(64)]
INVALID_POINTS = [*OFF_CURVE, b"\x04" + sec(T2)[1:], b"", raw(T2)[:63], raw(T2)[:33], raw(T2) * 2]


class Case(NamedTuple):
    scan: int
    spend: Point
    tweak: Point
    labels: list[Point]
    outputs: list[int]
    matches: bool


CASES = {
    "U1": Case(S1, G, T1, [], [1714273258699162470, 67890], True),
    "U2": Case(S2, B2, T2, [], [4512552348537027144, 99999], True),
    "U3": Case(S3, B3, T3, [B3], [-4740445252767345406], True),
    "U4": Case(S2, B2, T3, [L0], [-1265772155233867786], True),
    "U5": Case(S2, B2, T3, [], [-1265772155233867786], False),
    "X1": Case(S2, B2, T3, [L0], [-2578917829198642465], False),
}
