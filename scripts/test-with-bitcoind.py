#!/usr/bin/env python3
"""Indexes, follows and scans a real bitcoind on regtest, through reorgs, restarts and pruning.

Usage: test-with-bitcoind.py KOBLITZ BITCOIND

The node needs no wallet: it is given the blocks of examples/regtest. It listens on loopback only.
"""

import base64
import hashlib
import http.client
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Any

from regtest import EXAMPLES, Koblitz, columns, expect, records


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 180
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"FAILED: timed out waiting for {what}")
        time.sleep(0.1)


def bundled_blocks() -> dict[str, bytes]:
    key = (EXAMPLES / "blocks" / "xor.dat").read_bytes()
    data = bytes(a ^ b for a, b in zip((EXAMPLES / "blocks/blk00000.dat").read_bytes(), cycle(key)))
    blocks = {}
    while data:
        end = 8 + int.from_bytes(data[4:8], "little")
        block, data = data[8:end], data[end:]
        blocks[hashlib.sha256(hashlib.sha256(block[:80]).digest()).digest()[::-1].hex()] = block
    return blocks


class Node:
    def __init__(self, program: str, home: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.program, self.home = program, home
        self.url, self.cookie = f"http://127.0.0.1:{self.port}", home / "regtest" / ".cookie"
        self.process: subprocess.Popen[bytes] | None = None
        home.mkdir()

    def start(self, *options: str) -> None:
        offline = ["-regtest", "-connect=0", "-listen=0", "-dnsseed=0"]
        rpc = ["-rpcbind=127.0.0.1", "-rpcallowip=127.0.0.1", f"-rpcport={self.port}"]
        command = [self.program, f"-datadir={self.home}", "-fastprune", *offline, *rpc, *options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until("the node to start", self.is_ready)

    def is_ready(self) -> bool:
        try:
            self.call("getblockcount")
        except (OSError, RuntimeError):
            return False
        return True

    def stop(self, *, kill: bool = False) -> None:
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait()

    def call(self, method: str, *params: object) -> Any:
        login = {"Authorization": "Basic " + base64.b64encode(self.cookie.read_bytes()).decode()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", "/", json.dumps({"method": method, "params": params}), login)
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"{method}: {response.status} {response.read()!r}")
        return json.load(response)["result"]

    def submit(self, last: int, *, before_reorg: bool) -> None:
        blocks = bundled_blocks()
        for record in records("chain.csv", before_reorg=before_reorg)[1 : last + 1]:
            self.call("submitblock", blocks[record["block_hash"]].hex())

    def mine(self, count: int) -> None:
        self.call("generatetodescriptor", count, "raw(51)")


class Run:
    def __init__(self, koblitz: Koblitz, node: Node, home: Path, cleanup: ExitStack) -> None:
        self.koblitz, self.node, self.home, self.cleanup = koblitz, node, home, cleanup
        self.login: list[object] = ["--cookie", node.cookie, node.url]

    def follow(self, name: str, *source: object) -> subprocess.Popen[bytes]:
        command = self.koblitz.command("index", "--into", self.home / name, "--follow", *source)
        follower = subprocess.Popen(command)
        self.cleanup.callback(follower.kill)
        return follower

    def index(self, name: str, *source: object) -> None:
        self.koblitz.run("index", "--into", self.home / name, *source)

    def reach_tip(self, name: str) -> Path:
        tip, index = self.node.call("getbestblockhash"), self.home / name
        wait_until(
            f"{name} to reach {tip}", lambda: tip in self.koblitz.attempt("info", index).stdout
        )
        self.koblitz.run("verify", index)
        return index

    def expect_chain(self, what: str, *names: str, before_reorg: bool = False) -> None:
        for name in names:
            index = self.reach_tip(name)
            self.koblitz.expect_chain(f"{name}: {what}", index, before_reorg=before_reorg)

    def following(self) -> None:
        node, both = self.node, ("rest", "cookie")
        followers = [self.follow("rest", node.url), self.follow("cookie", *self.login)]
        node.start("-rest")
        node.submit(110, before_reorg=True)
        self.expect_chain("follows a node that started later", *both, before_reorg=True)
        self.index("stopped", node.url)
        second = ["index", "--into", self.home / "rest", node.url]
        self.koblitz.expect_error("a second writer is refused", "another writer", *second)

        node.stop()
        node.start("-rest=0")
        node.submit(114, before_reorg=False)
        self.expect_chain("takes a restart, a new cookie and a reorg over RPC", "cookie")
        self.index("stopped", *self.login)
        self.expect_chain("takes a reorg that happened while it was stopped", "stopped")
        self.index("rpc", *self.login)
        self.expect_chain("is built over RPC alone", "rpc")
        self.koblitz.expect_chain("the node is a source over RPC", *self.login)
        self.koblitz.expect_error("RPC needs credentials", "--cookie", "tweaks", node.url)

        node.call("gettxoutsetinfo")  # Flushes the node's state to disk.
        node.stop(kill=True)
        node.start("-rest")
        self.expect_chain("outlasts a killed node", *both)
        self.koblitz.expect_chain("the node is a source over REST", node.url)

        # Block 113 pays the wallet. Its rivals are empty, and end at the same height.
        block = node.call("getblockhash", 113)
        node.call("invalidateblock", block)
        rivals = [node.call("generateblock", "raw(52)", [])["hash"] for _ in range(2)]
        kept = [r for r in records("tweaks.csv") if int(r["height"]) < 113]
        for name in both:
            found = columns(self.koblitz.table("tweaks", self.reach_tip(name)), "txid")
            expect(f"{name}: drops a tip replaced at equal height", found, columns(kept, "txid"))
        node.call("reconsiderblock", block)
        node.call("invalidateblock", rivals[0])
        self.expect_chain("takes the old branch back", *both)

        for follower in followers:
            follower.terminate()
            expect("a follower ends cleanly on SIGTERM", follower.wait(), 0)

    def anchoring(self) -> None:
        """More headers than one request gives, under a table whose last row is stale."""
        self.node.mine(2200)
        rows = columns(records("tweaks.csv"), "height txid tweak taproot_outputs")
        rows = [["height", "txid", "tweak", "taproot_outputs"], *rows, ["2300", *rows[0][1:]]]
        table = self.home / "table.csv"
        table.write_text("".join(",".join(row) + "\n" for row in rows))
        for rest in (1, 0):
            self.node.stop()
            self.node.start(f"-rest={rest}", "-prune=1")
            name = f"table-rest-{rest}"
            self.index(name, "--from", 0, table)
            self.index(name, *self.login)
            self.expect_chain("goes on from a table", name)
            info = self.koblitz.run("info", self.home / name)
            expect(f"{name}: is anchored", "Unanchored" in info, False)
        self.index("files", self.node.home / "regtest" / "blocks")
        self.expect_chain("is built from the node's block files", "files")

    def pruning(self) -> None:
        self.node.call("pruneblockchain", 1500)
        self.node.mine(1)
        behind = ["index", "--into", self.home / "rpc", *self.login]
        self.koblitz.expect_error("a pruned node cannot fill a gap", "pruned", *behind)
        self.koblitz.expect_chain("the index is whole after that", self.home / "rpc")
        self.index("files", *self.login)
        self.expect_chain("goes on from a pruned node", "files")


def main() -> None:
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    with ExitStack() as cleanup:
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        node = Node(sys.argv[2], home / "node")
        cleanup.callback(node.stop)
        run = Run(Koblitz(sys.argv[1]), node, home, cleanup)
        run.following()
        run.anchoring()
        run.pruning()


if __name__ == "__main__":
    main()
