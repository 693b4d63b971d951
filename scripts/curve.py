"""The curve on Python's integers, for tests that must not rely on koblitz."""

import hashlib

Point = tuple[int, int]

P = 2**256 - 2**32 - 977


def add(a: Point, b: Point) -> Point:
    """The sum must not be infinity."""
    rise, run = (3 * a[0] ** 2, 2 * a[1]) if a == b else (b[1] - a[1], b[0] - a[0])
    slope = rise * pow(run, -1, P)
    x = (slope**2 - a[0] - b[0]) % P
    return x, (slope * (a[0] - x) - a[1]) % P


def multiply(point: Point, k: int) -> Point:
    total = point
    for bit in bin(k)[3:]:
        total = add(total, total)
        if bit == "1":
            total = add(total, point)
    return total


def sec(point: Point) -> bytes:
    """The compressed encoding."""
    return bytes([2 + point[1] % 2]) + point[0].to_bytes(32, "big")


def lift(compressed: str) -> Point:
    """The point whose compressed encoding has this hex."""
    x = int(compressed[2:], 16)
    y = pow(x**3 + 7, (P + 1) // 4, P)
    return x, y if y % 2 == int(compressed[:2]) % 2 else P - y


def tagged(tag: bytes, message: bytes) -> bytes:
    return hashlib.sha256(hashlib.sha256(tag).digest() * 2 + message).digest()


G = lift("0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798")
