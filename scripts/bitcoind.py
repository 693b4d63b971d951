"""A real bitcoind on regtest, cut off from all peers, which is fed the bundled chain."""

import base64
import contextlib
import hashlib
import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

from regtest import EXAMPLES, records

# Scripts that run side by side start at different ports.
PORTS = iter(range(10_000 + os.getpid() % 200 * 100, 32_000))


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 180
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"FAILED: timed out waiting for {what}")
        time.sleep(0.1)


def spare_port() -> int:
    """A free loopback port, below those that outgoing connections take, and new on each call."""
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise SystemExit("FAILED: no free port")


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
        self.port = spare_port()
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
