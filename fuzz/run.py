#!/usr/bin/env python3
"""Seeds each fuzz target from the regtest chain, and runs it. Needs cargo-fuzz and zstd."""

import argparse
import hashlib
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
REGTEST = HERE.parent / "examples" / "regtest"
INDEX = HERE.parent / "crates/koblitz-chain/tests/fixtures/index-v2"
MARKER = b"===="
WIF = "L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1"
GENERATOR = bytes.fromhex(
    "0479be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
    "483ada7726a3c4655da4fbfc0e1108a8fd17b448a68554199c47d08ffb10d4b8"
)

Seeds = Iterator[tuple[str, bytes]]


def records(name: str, trailer: int) -> Iterator[bytes]:
    """The records of a block or undo file, each with the `trailer` bytes that follow it."""
    key = (REGTEST / "blocks" / "xor.dat").read_bytes()
    masked = (REGTEST / "blocks" / name).read_bytes()
    data = bytes(byte ^ key[i % 8] for i, byte in enumerate(masked))
    while data:
        end = 8 + int.from_bytes(data[4:8], "little") + trailer
        yield data[8:end]
        data = data[end:]


def chain_seeds() -> Seeds:
    undo = list(records("rev00000.dat", 32))
    for block in (block for block in records("blk00000.dat", 0) if block[80] > 1):
        for body, checksum in ((record[:-32], record[-32:]) for record in undo):
            if hashlib.sha256(hashlib.sha256(block[4:36] + body).digest()).digest() == checksum:
                yield "undo", block + MARKER + body

    lines = subprocess.check_output(["zstd", "-dc", REGTEST / "replies.jsonl.zst"]).splitlines()
    replies = [json.loads(line) for line in lines]
    binary = {r["path"]: bytes.fromhex(r["body_hex"]) for r in replies if "body_hex" in r}
    for path, block in binary.items():
        spent = binary.get(path.replace("/block/", "/spenttxouts/"))
        if "/block/" in path and spent and block[80] > 1:
            yield "transactions", block + MARKER + spent
            yield "transactions", block[80:] + MARKER + spent
    for body in (r["body"] for r in replies if "prevout" in r.get("body", "")):
        yield "getblock", body.encode()
        block = json.loads(body)
        for tx in block.get("result", block)["tx"][1:]:
            scripts = [vin["prevout"]["scriptPubKey"]["hex"] for vin in tx["vin"]]
            yield "mempool", MARKER.join(map(bytes.fromhex, [tx["hex"], *scripts]))
    bodies = (b"\0A" + bytes(8), b"\1A" + bytes(8), b"\0R" + bytes(8), b"\xff" * 32 + b"C")
    messages = [bytes([held, n, 0, 0, 0]) + bodies[n] for n, held in enumerate((1, 3, 2, 12))]
    yield "sequence", MARKER.join(messages)

    header, *rows = (REGTEST / "tweaks.csv").read_bytes().splitlines(keepends=True)
    table = header + b"".join(rows[1:4])
    for separator in (b",", b";", b"\t"):
        yield "table", table.replace(b",", separator)
    yield "table", table + rows[3]
    yield "table", header + rows[1].rsplit(b",", 1)[0] + b"," + 16 * b"a" + b"\n" + rows[2]
    yield "table", table.decode().encode("utf-16")
    yield "table", subprocess.check_output(["zstd", "-c"], input=table)


def index_seeds() -> Seeds:
    for path in INDEX.glob("rows/*"):
        # Under another name the checksums are ignored, and mutations reach the decoders.
        yield "parquet", path.read_bytes()
        yield "parquet", path.read_bytes().replace(b"koblitz.crc32", b"unknown.crc32")
    yield from (("index", bytes([file << 3 | 7, 0, 0, 40, 1])) for file in range(26))


def key_seeds() -> Seeds:
    x, compressed = GENERATOR[1:33], b"\x02" + GENERATOR[1:33]
    for key in (x, compressed, GENERATOR, GENERATOR[1:], b"\x06" + GENERATOR[1:]):
        yield from (("keys", key), ("keys", key.hex().encode()))
    der = b"\x30\x44" + 2 * (b"\x02\x20" + x)
    for signature in (der, der.hex().encode(), x, x + x, b"\0" + x + x, 2 * compressed):
        yield "signatures", signature

    wallet = (REGTEST / "wallet.json").read_text()
    yield "address", json.loads(wallet)["address"].encode()
    yield "address", b"\0" + 2 * compressed
    for text in (
        "# note\n1. legal 2. winner thank year wave sausage worth useful legal winner thank yellow",
        "bcrt1qw508d6qejxtdg4y5r3zarvary0c5xw7kygt080",
        "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH",
    ):
        yield "phrase", text.encode()
    yield "state", (HERE.parent / "crates/koblitz-wallet/tests/fixtures/state-v1.json").read_bytes()
    cases = HERE.parent / "crates/koblitz-cli/tests/cases"
    exports = ("other-field-names.json", "signer-export.json", "two-descriptors.txt")
    descriptor = f"sp({WIF},{compressed.hex()})?bh=5&ml=2"
    for text in (
        wallet,
        f"# note\n{descriptor}\n",
        f"[wallet]\ndescriptor = '{descriptor}'\nlabels = [\n 4, # note\n]\n",
        *((cases / name).read_text() for name in exports),
    ):
        yield from (("wallet", text.encode()), ("wallet", text.encode("utf-16")))
    for text in (
        "sp(@w,@h)?bh=850000&ml=2#qqqqqqqq",
        "sp([deadbeef/352h/0'/0h]@x/1h/0,@p/0/1)",
        "sp(@w,musig(@p/1,@x/2)/3)",
        "@x",
        "@p",
        "m/1/2h",
    ):
        yield "descriptor", text.encode()
    yield "descriptor", b"sp(@s)" + MARKER + x + compressed
    yield "descriptor", b"sp(@S)" + MARKER + x + x


def remote_seeds() -> Seeds:
    def field(number: int, value: bytes) -> bytes:
        length = [len(value)] if len(value) < 128 else [len(value) % 128 + 128, len(value) // 128]
        return bytes([number << 3 | 2, *length]) + value

    x = GENERATOR[1:33]
    block, row = field(1, field(1, x) + b"\x10\x01"), field(1, x) + field(2, b"\x02" + x)
    yield "remote", block + 2 * field(2, row + field(3, x)) + field(3, x)
    output = field(4, b"\x08\x01\x10\x64" + field(3, x))
    yield "remote", block + field(2, row + field(3, x + bytes(4)) + output)


def server_seeds() -> Seeds:
    def lines(*messages: object) -> bytes:
        return "\n".join(map(json.dumps, messages)).encode()

    def call(method: str, params: object) -> object:
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    wallet = json.loads((REGTEST / "wallet.json").read_text())
    keys = {
        "scan_private_key": wallet["scan_priv_key"],
        "spend_public_key": wallet["spend_pub_key"],
    }
    zeros = 64 * "0"
    for request in (
        call("server.version", ["", ["1.4", "1.6"]]),
        call("blockchain.silentpayments.subscribe", [*keys.values(), 1767249000, [1, 2]]),
        call("blockchain.silentpayments.subscribe", keys | {"start": "103-105"}),
        call("blockchain.silentpayments.unsubscribe", keys),
        call("blockchain.block.header", [5, 0]),
        call("blockchain.transaction.get", [zeros, True]),
        call("blockchain.transaction.broadcast", ["00"]),
        call("blockchain.scripthash.subscribe", [zeros]),
        call("blockchain.headers.subscribe", []),
    ):
        yield "electrum", lines(request, [request, call("server.features", [])])

    tip = {"height": 109, "hex": 160 * "0"}
    replies = [{"id": n, "result": {"protocol_max": "1.4", "hosts": {}}} for n in range(1, 5)]
    for reply in (
        replies,
        {"id": 2, "error": {"code": -32600, "message": "too large"}},
        {"id": None, "error": "no batches"},
        {"method": "blockchain.headers.subscribe", "params": [tip]},
        {"method": "blockchain.scripthash.subscribe", "params": [zeros, zeros]},
    ):
        yield "upstream", lines(reply)
    yield "upstream", MARKER + lines(*({"result": result} for result in (["", "1.4"], None, tip)))

    routes = ("block-hash", "tweaks", "tweak-index", "filter/new-utxos", "filter/spent", "utxos")
    headers = 'Accept-Encoding: br, gzip;q=0.5\r\nIf-None-Match: W/"0"'
    for path in ("info", "spent-index/107", *(f"{route}/105?dustLimit=1000" for route in routes)):
        yield "http", f"GET /{path} HTTP/1.1\r\n{headers}".encode()
    for method in range(7):
        message = bytes([8, 103]) if method < 5 else bytes([8, 103, 16, 107, 24, 100, 32, 1])
        yield "grpc", bytes([method, 0, 0, 0, 0, len(message)]) + message

    settings = 'index = "i"\nlisten = ["[::1]:1"]\nnetwork = "signet"\n[limits]\nlabels = 1_0'
    yield "settings", settings.encode()


def main() -> int:
    targets = sorted(path.stem for path in (HERE / "fuzz_targets").glob("*.rs"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    parser.add_argument("target", nargs="*", default=targets, help=", ".join(targets))
    args = parser.parse_args()

    seeds = (*chain_seeds(), *index_seeds(), *key_seeds(), *remote_seeds(), *server_seeds())
    for target, seed in seeds:
        corpus = HERE / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        (corpus / hashlib.sha256(seed).hexdigest()).write_bytes(seed)

    # The parsers are safe Rust, so they need no sanitizer, and so no nightly compiler.
    run = ["cargo", "fuzz", "run", "--sanitizer=none", "--codegen-units=16", "--debug-assertions"]
    limits = [f"-max_total_time={args.seconds}", "-timeout=60", "-print_final_stats=1"]
    failed = [t for t in args.target if subprocess.call([*run, t, "--", *limits], cwd=HERE.parent)]
    print("failed:", ", ".join(failed) or "none")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
