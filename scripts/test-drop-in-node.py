#!/usr/bin/env python3
"""Relinks Bitcoin Core against the drop-in for libsecp256k1, and has it judge blocks.

Usage: test-drop-in-node.py TREE LIBRARY    (TREE is the folder of build-bitcoind.sh)
"""

import hashlib
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bitcoind import Node, bundled_blocks
from regtest import expect, records

REFUSAL = "block-script-verify-flag-failed"
# The type of a spent output, and the node's words for a bad signature on it.
FAULTS = {
    "witness_v1_taproot": "Invalid Schnorr signature",
    "witness_v0_keyhash": "Script evaluated without error but finished with a false/empty top stack element",
}


def relink(build: Path, library: Path, program: Path) -> None:
    """Repeats the build's last step, with our library in place of Core's own copy."""
    steps = subprocess.check_output(["ninja", "-t", "commands", "bitcoind"], cwd=build, text=True)
    (link,) = [part for part in steps.splitlines()[-1].split("&&") if " -o " in part]
    words = [word for word in shlex.split(link) if "--dependency-file" not in word]
    words = [str(library) if word.endswith("libsecp256k1.a") else word for word in words]
    words[words.index("-o") + 1] = str(program)
    subprocess.run([*words, f"-Wl,-rpath,{library.parent}"], cwd=build, check=True)
    symbols = subprocess.check_output(["nm", program], text=True)
    kinds = re.findall(r"(\w) secp256k1_(?:ecdsa|schnorrsig)_verify\n", symbols)
    expect("bitcoind has no verification of its own", kinds, ["U", "U"])


def sha256d(data: bytes) -> bytes:
    return hashlib.sha256(hashlib.sha256(data).digest()).digest()


def merkle_root(hashes: list[bytes]) -> bytes:
    while len(hashes) > 1:
        hashes = [sha256d(a + b) for a, b in zip(hashes[::2], hashes[1::2] + hashes[-1:])]
    return hashes[0]


def rebuilt(block: Any, old: bytes, new: bytes) -> bytes:
    """The block, a second later, with one witness item replaced and all its hashes right."""
    transactions = [bytes.fromhex(tx["hex"]) for tx in block["tx"]]

    def commitment(transactions: list[bytes]) -> bytes:
        return sha256d(merkle_root([bytes(32), *map(sha256d, transactions[1:])]) + bytes(32))

    changed = [tx.replace(old, new) for tx in transactions]
    changed[0] = changed[0].replace(commitment(transactions), commitment(changed))
    # The coinbase's id leaves out the marker, and a witness of one 32-byte item.
    coinbase_id = sha256d(changed[0][:4] + changed[0][6:-38] + changed[0][-4:])
    ids = [coinbase_id, *(bytes.fromhex(tx["txid"])[::-1] for tx in block["tx"][1:])]
    raw = bundled_blocks()[block["hash"]]
    header: bytes = (
        raw[:36] + merkle_root(ids) + (block["time"] + 1).to_bytes(4, "little") + raw[72:76]
    )
    headers = (header + nonce.to_bytes(4, "little") for nonce in range(1000))
    mined = next(header for header in headers if sha256d(header)[-1] < 0x7F)
    body = b"".join(changed)
    return mined + raw[80 : -len(body)] + body


def first_signature(blocks: list[Any], kind: str) -> tuple[Any, bytes]:
    return next(
        (block, bytes.fromhex(spend["txinwitness"][0]))
        for block in blocks
        for tx in block["tx"][1:]
        for spend in tx["vin"]
        if spend["prevout"]["scriptPubKey"]["type"] == kind and len(spend["txinwitness"][0]) >= 128
    )


def judge(node: Node, library: Path) -> None:
    assert node.process
    maps = Path(f"/proc/{node.process.pid}/maps").read_text()
    expect("it loaded our library", set(re.findall(r"\S*libsecp256k1\S*", maps)), {str(library)})
    chain = [record["block_hash"] for record in records("chain.csv")]
    node.submit(len(chain) - 1, before_reorg=False)
    expect("it accepts the chain", node.call("getbestblockhash"), chain[-1])

    blocks = [node.call("getblock", block_hash, 3) for block_hash in chain[1:]]
    for kind, fault in FAULTS.items():
        block, signature = first_signature(blocks, kind)
        node.call("invalidateblock", block["hash"])
        bad = signature[:50] + bytes([signature[50] ^ 1]) + signature[51:]
        verdict = node.call("submitblock", rebuilt(block, signature, bad).hex())
        expect(f"it rejects one bad signature on {kind}", verdict, f"{REFUSAL} ({fault})")
        control = rebuilt(block, signature, signature)
        node.call("submitblock", control.hex())
        tip = sha256d(control[:80])[::-1].hex()
        expect("it accepts that block with the right one", node.call("getbestblockhash"), tip)
        node.call("invalidateblock", tip)
        node.call("reconsiderblock", block["hash"])


def main() -> None:
    tree, library = (Path(path).resolve() for path in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "bitcoind")
        relink(tree / "build", library, program)
        node = Node(str(program), Path(folder, "node"))
        try:
            node.start("-assumevalid=0")
            judge(node, library)
        finally:
            node.stop()


if __name__ == "__main__":
    main()
