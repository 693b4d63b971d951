#!/usr/bin/env python3
"""Drives `koblitz serve` with connectrum, an independent Electrum client library.

Usage: test-server.py KOBLITZ [BITCOIND]      Needs: pip install connectrum; openssl

It serves the bundled chain over TCP and TLS, with certificates of OpenSSL's making. Given a bitcoind,
it also follows that on regtest, through its mempool, a reorg and a restart. Everything listens on
loopback only.
"""

import asyncio
import json
import os
import re
import signal
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bitcoind import Node, wait_until
from connectrum.client import StratumClient  # type: ignore
from connectrum.svr_info import ServerInfo  # type: ignore
from regtest import EXAMPLES, Koblitz, expect, records

WALLET = json.loads((EXAMPLES / "wallet.json").read_text())
PATIENCE = 180

Entry = dict[str, Any]


def paid(first: int, last: int, *, before_reorg: bool = False) -> list[Entry]:
    paying = {record["txid"] for record in records("matches.csv", before_reorg=before_reorg)}
    return [
        {"height": int(row["height"]), "tx_hash": row["txid"], "tweak_key": row["tweak"]}
        for row in records("tweaks.csv", before_reorg=before_reorg)
        if row["txid"] in paying and first <= int(row["height"]) <= last
    ]


def by_txid(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry["tx_hash"])


class Wallet:
    """A connection that is subscribed with the bundled wallet."""

    def __init__(self, client: StratumClient, notifications: "asyncio.Queue[Any]") -> None:
        self.client, self.notifications = client, notifications

    @classmethod
    async def connect(cls, port: int, trust: ssl.SSLContext | None = None) -> "Wallet":
        client, server = StratumClient(), ServerInfo("koblitz", "127.0.0.1", f"t{port}")
        server.get_port = lambda _: ("127.0.0.1", port, trust)
        await client.connect(server, "t", short_term=True)
        features, _ = await client.batch_rpc([("server.features",), ("server.ping",)])
        keys = WALLET["scan_priv_key"], WALLET["spend_pub_key"]
        method = "blockchain.silentpayments.subscribe"
        response, notifications = client.subscribe(method, *keys, 0, WALLET["labels"][1:])
        # The checksum depends on the prefix.
        found = features["silent_payments"], (await response)["address"][:-6]
        expect("features and address", found, ([0], "sprt" + WALLET["address"][3:-6]))
        return cls(client, notifications)

    async def read(self, count: int = 0) -> list[Entry]:
        """The entries up to a progress of 1.0, and on until there are `count`."""
        entries: list[Entry] = []
        while True:
            _, progress, history = await asyncio.wait_for(self.notifications.get(), PATIENCE)
            entries += history
            if progress == 1.0 and len(entries) >= count:
                return entries

    async def expect(self, what: str, entries: list[Entry]) -> None:
        expect(what, await self.read(len(entries)), entries)


@contextmanager
def serving(koblitz: Koblitz, log: Path, *options: object) -> Iterator[dict[str, int]]:
    """Gives the port of each scheme and the "pid", and checks the shutdown and the log afterwards."""
    command = koblitz.command("serve", "--log", "debug", "--metrics", "127.0.0.1:0", *options)
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as server:
        try:
            wait_until("the server", lambda: "/metrics" in log.read_text() or bool(server.poll()))
            lines = re.findall(r"listening on (\w+)://127.0.0.1:(\d+)", log.read_text())
            yield {scheme: int(port) for scheme, port in lines} | {"pid": server.pid}
            server.send_signal(signal.SIGTERM)
            expect("a clean shutdown", server.wait(PATIENCE), 0)
            expect("no key in the log", WALLET["scan_priv_key"][:12] in log.read_text(), False)
        except BaseException:
            print(log.read_text(), file=sys.stderr)
            server.kill()
            raise


def openssl(home: Path, arguments: str) -> str:
    return subprocess.check_output(
        ["openssl", *arguments.split()], cwd=home, text=True, stderr=subprocess.DEVNULL
    )


def make_old_certificate(home: Path, key: str) -> None:
    """As Electrum servers' guides have it. OpenSSL 3.2 and later make version 3 instead."""
    openssl(home, f"req -new -newkey {key} -nodes -keyout key.pem -out request.pem -subj /CN=old")
    openssl(home, "x509 -req -in request.pem -signkey key.pem -out cert.pem")
    text = openssl(home, "x509 -in cert.pem -text")
    expect("OpenSSL made X.509 version 1", "Version: 1 " in text, True)


async def without_node(koblitz: Koblitz, home: Path) -> None:
    koblitz.run("index", EXAMPLES / "blocks", "--into", home / "bundled")
    (home / "server.toml").write_text(
        'index = "bundled"\ntls_listen = ["127.0.0.1:0"]\ntls_cert = "cert.pem"\ntls_key = "key.pem"'
    )
    options = "--config", home / "server.toml", "--listen", "127.0.0.1:0"
    make_old_certificate(home, "rsa:1024")
    koblitz.expect_error("a short key", "key.pem: this key cannot be used", "serve", *options)

    make_old_certificate(home, "rsa:2048")
    log = home / "bundled.log"
    with serving(koblitz, log, *options) as ports:
        await (await Wallet.connect(ports["tcp"])).expect("history over TCP", paid(0, 114))
        pinned = ssl.create_default_context(cafile=home / "cert.pem")
        pinned.check_hostname = False
        await (await Wallet.connect(ports["ssl"], pinned)).expect("history over TLS", paid(0, 114))

        openssl(
            home,
            "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=koblitz"
            " -addext subjectAltName=IP:127.0.0.1",
        )
        os.kill(ports["pid"], signal.SIGHUP)
        wait_until("the reload", lambda: "reloaded the certificate" in log.read_text())
        trust = ssl.create_default_context(cafile=home / "cert.pem")
        await (await Wallet.connect(ports["ssl"], trust)).expect("after SIGHUP", paid(0, 114))


def broadcast(node: Node, first: int, last: int) -> list[Entry]:
    """Moves the transactions of blocks to the mempool, and gives the payments that it took."""
    node.submit(last, before_reorg=True)
    node.call("invalidateblock", node.call("getblockhash", first))
    taken = set(node.call("getrawmempool"))
    return by_txid([{**e, "height": 0} for e in paid(first, last) if e["tx_hash"] in taken])


async def with_node(koblitz: Koblitz, node: Node, home: Path) -> None:
    node.start("-acceptnonstdtxn", "-minrelaytxfee=0")
    waiting = broadcast(node, 105, 107)
    expect("the mempool holds payments", len(waiting) > 10, True)
    options = "--index", home / "live", "--node", node.url, "--cookie", node.cookie
    with serving(koblitz, home / "live.log", "--listen", "127.0.0.1:0", *options) as ports:
        wallet, confirmed = await Wallet.connect(ports["tcp"]), paid(0, 104)
        history = await wallet.read(len(confirmed) + len(waiting))
        history[len(confirmed) :] = by_txid(history[len(confirmed) :])
        expect("history while indexing, then the mempool", history, confirmed + waiting)

        node.call("reconsiderblock", records("chain.csv")[105]["block_hash"])
        node.submit(110, before_reorg=True)
        known = {entry["tx_hash"] for entry in waiting}
        news = [e for e in paid(105, 110, before_reorg=True) if e["tx_hash"] not in known]
        await wallet.expect("new blocks, without what was announced from the mempool", news)

        node.stop()
        newcomer = await Wallet.connect(ports["tcp"])
        await newcomer.expect("history while the node is down", paid(0, 110, before_reorg=True))
        node.start("-rest")
        node.submit(114, before_reorg=False)
        found: list[Entry] = []
        while not found or found[-1]["height"] != 113:
            found += await wallet.read()
        # The node offers some of the stale blocks' transactions to its mempool again.
        found = [entry for entry in found if entry["height"] > 0]
        expect("a reorg after a restart", found[-len(paid(109, 114)) :], paid(109, 114))


async def main(program: str, bitcoind: str | None = None) -> None:
    with ExitStack() as cleanup:
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        await without_node(Koblitz(program), home)
        if bitcoind:
            node = Node(bitcoind, home / "node")
            cleanup.callback(node.stop, kill=True)
            await with_node(Koblitz(program), node, home)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
