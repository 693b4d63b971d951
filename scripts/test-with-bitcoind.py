#!/usr/bin/env python3
"""Indexes, follows and scans a real bitcoind on regtest, through reorgs, restarts and pruning.

Usage: test-with-bitcoind.py KOBLITZ BITCOIND

The node needs no wallet: it is given the blocks of examples/regtest. It listens on loopback only.
"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bitcoind import Node, wait_until
from regtest import Koblitz, columns, expect, records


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
