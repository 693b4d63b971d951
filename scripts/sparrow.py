"""A wallet that trusts its server as Sparrow does.

It saves the height of each header notification the moment it comes, and next subscribes from 100
blocks below that. It fetches announced payments as soon as the progress is 1.0, stores them only if
all fetches are answered, and never fetches them again. It follows the rest by script hash.
"""

import asyncio
import hashlib
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from curve import lift
from payer import WALLET, display_hash, paid_script

SUBSCRIBE = "blockchain.silentpayments.subscribe"
HEADERS = "blockchain.headers.subscribe"
WATCH = "blockchain.scripthash.subscribe"
LONGEST_WAIT = 34

Call = tuple[str, list[object]]


class Connection:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, see: Callable[[Any], None]
    ) -> None:
        self.reader, self.writer, self.see = reader, writer, see
        self.ids = itertools.count()
        self.early: list[Any] = []

    async def read(self) -> Any:
        message = json.loads(await self.reader.readuntil())
        self.see(message)
        return message

    async def batch(self, calls: list[Call]) -> list[Any]:
        """The responses, errors included."""
        if not calls:
            return []
        requests = [{"id": next(self.ids), "method": m, "params": params} for m, params in calls]
        self.writer.write(json.dumps(requests).encode() + b"\n")
        async with asyncio.timeout(LONGEST_WAIT):
            while not isinstance(message := await self.read(), list):
                self.early.append(message)
        return sorted(message, key=lambda response: response["id"])

    async def results(self, calls: list[Call]) -> list[Any]:
        """Any error ends the connection."""
        responses = await self.batch(calls)
        if any(response.get("error") for response in responses):
            raise ConnectionAbortedError
        return [response["result"] for response in responses]

    async def call(self, method: str, *params: object) -> Any:
        return (await self.results([(method, list(params))]))[0]

    async def notification(self) -> Any:
        return self.early.pop(0) if self.early else await self.read()


@dataclass
class Sparrow:
    port: int
    # Only for judging the server: the payments up to a block, and whether a reorg has taken one.
    paid_up_to: Callable[[str], dict[str, int]]
    was_orphaned: Callable[[str, int], bool]

    saved_height: int = 0
    # The txids that this connection has announced, and those that the wallet has stored.
    told: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    # The height of each transaction, for each watched script hash.
    histories: dict[str, dict[str, int]] = field(default_factory=dict)
    is_scanned: bool = False
    scans: int = 0
    headers: int = 0
    # What the server did wrong: an example of each kind.
    faults: dict[str, str] = field(default_factory=dict)

    def payments(self) -> dict[str, int]:
        return {txid: at for history in self.histories.values() for txid, at in history.items()}

    async def run(self) -> None:
        while True:
            try:
                reader, writer = await asyncio.open_connection("127.0.0.1", self.port, limit=2**24)
                try:
                    await self.converse(Connection(reader, writer, self.see))
                finally:
                    writer.close()
            except (OSError, asyncio.IncompleteReadError):
                self.is_scanned = False
                self.told.clear()
                await asyncio.sleep(0.3)

    async def converse(self, server: Connection) -> None:
        await server.call("server.version", "Sparrow", ["1.3", "1.4.2"])
        await server.call(HEADERS)
        await server.call("mempool.get_fee_histogram")
        await self.watch(server, list(self.histories))
        keys = WALLET["scan_priv_key"], WALLET["spend_pub_key"]
        subscription = await server.call(SUBSCRIBE, *keys, max(0, self.saved_height - 100), [])
        # Sparrow would drop every notification. Going on shows the server's other faults.
        if not subscription["address"].startswith("sprt1"):
            self.faults["wrong prefix"] = subscription["address"]
        collected = []
        while True:
            match await server.notification():
                case {"method": method, "params": [script_hash, _]} if method == WATCH:
                    await self.refresh(server, [script_hash])
                case {"params": [about, progress, history]} if about == subscription:
                    collected += history
                    if progress == 1.0:
                        await self.fetch(server, collected)
                        self.scans += not self.is_scanned
                        collected, self.is_scanned = [], True

    def see(self, message: Any) -> None:
        """Takes each message as it arrives, even in the middle of a fetch."""
        match message:
            case {"method": method, "params": [_, _, history]} if method == SUBSCRIBE:
                self.told.update(entry["tx_hash"] for entry in history)
            case {"method": method, "params": [tip]} if method == HEADERS:
                self.saved_height = tip["height"]
                self.headers += 1
                paid = self.paid_up_to(display_hash(bytes.fromhex(tip["hex"])))
                for txid in paid.keys() - self.stored:
                    example = f"{txid} at {paid[txid]}, header {self.saved_height}"
                    if txid not in self.told:
                        self.faults.setdefault("header before a payment", example)
                    elif paid[txid] < self.saved_height - 100:
                        self.faults.setdefault("header before a fetch", example)

    async def fetch(self, server: Connection, entries: list[Any]) -> None:
        entries = [entry for entry in entries if entry["tx_hash"] not in self.stored]
        calls: list[Call] = []
        for entry in entries:
            txid, height = entry["tx_hash"], entry["height"]
            calls += [("blockchain.transaction.get", [txid])]
            if height > 0:
                calls += [("blockchain.block.header", [height])]
                calls += [("blockchain.transaction.get_merkle", [txid, height])]
        responses = iter(await server.batch(calls))
        script_hashes = []
        for entry in entries:
            txid, height = entry["tx_hash"], entry["height"]
            own = list(itertools.islice(responses, 3 if height > 0 else 1))
            script = paid_script(lift(entry["tweak_key"]))
            if errors := [response["error"] for response in own if response.get("error")]:
                # No server can help a reorg that comes between its word and the fetch.
                if not self.was_orphaned(txid, height):
                    self.faults.setdefault("failed fetch", f"{txid} at {height}: {errors[0]}")
            elif script.hex() not in own[0]["result"]:
                self.faults.setdefault("false payment", txid)
            self.stored.add(txid)
            script_hashes.append(hashlib.sha256(script).digest()[::-1].hex())
        await self.watch(server, script_hashes)

    async def watch(self, server: Connection, script_hashes: list[str]) -> None:
        for script_hash in script_hashes:
            self.histories.setdefault(script_hash, {})
        await server.results([(WATCH, [script_hash]) for script_hash in script_hashes])
        await self.refresh(server, script_hashes)

    async def refresh(self, server: Connection, script_hashes: list[str]) -> None:
        calls: list[Call] = [("blockchain.scripthash.get_history", [h]) for h in script_hashes]
        for script_hash, history in zip(script_hashes, await server.results(calls), strict=True):
            self.histories[script_hash] = {tx["tx_hash"]: max(0, tx["height"]) for tx in history}
