#!/usr/bin/env python3
"""Replays `koblitz watch` through random payments, spends, fee bumps, reorgs and kills.

usage: test-watch.py KOBLITZ BITCOIND [SEED [STEPS]]
"""

import contextlib
import copy
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bitcoind import Node, wait_until
from outside_wallet import Coin, Faucet, Wallet
from regtest import Koblitz, expect

PHRASE = "abandon " * 11 + "about"
COLUMNS = ("value", "label", "reused", "height", "block_hash", "spent_txid", "spent_height")

Event = dict[str, Any]
Books = dict[str, dict[str, Any]]


def require(holds: bool, event: Event, books: Books) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {event}\n  does not fit {books.get(event.get('outpoint', ''))}")


def apply(books: Books, event: Event) -> None:
    """What a merchant does. Nothing may be told twice, or withdrawn that was not told."""
    known = books.get(event["outpoint"], {})
    place = {"height": event["height"], "block_hash": event["block_hash"]}
    match event["event"], event.get("undoes"), known or None:
        case ("seen", _, None) | ("confirmed", _, None):
            facts = {name: event[name] for name in ("value", "label", "reused")}
            books[event["outpoint"]] = facts | place | {"spent_txid": None, "spent_height": None}
        case "confirmed", _, {"height": None}:
            books[event["outpoint"]] = known | place
        case "spent", _, {"spent_height": None}:
            is_news = known["spent_txid"] is None or event["height"] is not None
            require(is_news and known["spent_txid"] in (None, event["spent_txid"]), event, books)
            spend = {"spent_txid": event["spent_txid"], "spent_height": event["height"]}
            books[event["outpoint"]] = known | spend
        case "withdrawn", "spend", dict():
            told = (known["spent_txid"], known["spent_height"])
            require(told == (event["spent_txid"], event["height"]), event, books)
            books[event["outpoint"]] = known | {"spent_txid": None, "spent_height": None}
        case "withdrawn", "payment", {"spent_txid": None}:
            require(known["block_hash"] == event["block_hash"], event, books)
            del books[event["outpoint"]]
        case _:
            require(False, event, books)


class Consumer:
    """Runs a watch, and keeps books from its events. A crash takes it back to its last commit."""

    def __init__(self, command: list[str], output: Path) -> None:
        self.command, self.output = command, output
        self.history: dict[int, Event] = {}
        self.books: Books = {}
        self.number, self.tip = 0, ""
        self.commit()
        self.start()

    def start(self) -> None:
        self.lines = 0
        with self.output.open("w") as file:
            self.process = subprocess.Popen([*self.command, f"--after={self.number}"], stdout=file)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def commit(self) -> None:
        self.committed = copy.deepcopy((self.books, self.number, self.tip))

    def kill(self, *, consumer_too: bool) -> None:
        self.stop()
        if consumer_too:
            self.books, self.number, self.tip = copy.deepcopy(self.committed)
        self.start()

    def read(self) -> None:
        if self.process.poll() is not None:
            raise SystemExit(f"FAILED: watch ended with {self.process.returncode}")
        lines = self.output.read_text().split("\n")[:-1]
        for event in map(json.loads, lines[self.lines :]):
            self.number += 1
            is_same = self.history.setdefault(self.number, event) == event
            require(is_same and event["number"] == self.number, event, self.books)
            if event["event"] == "tip":
                self.tip = event["block_hash"]
            else:
                apply(self.books, event)
        self.lines = len(lines)

    def wait(self, what: str, condition: Callable[[], bool]) -> None:
        def has_come() -> bool:
            self.read()
            return condition()

        wait_until(what, has_come)

    def confirmed(self) -> dict[str, list[str]]:
        """As `coins --all` would list them."""
        mined = {name: dict(coin) for name, coin in self.books.items() if coin["height"]}
        for coin in mined.values():
            coin["spent_txid"] = coin["spent_txid"] if coin["spent_height"] else None
        return {name: [cell(coin[column]) for column in COLUMNS] for name, coin in mined.items()}


def cell(value: object) -> str:
    return "" if value is None else str(value).lower()


class World:
    def __init__(self, koblitz: Koblitz, node: Node, home: Path, seed: int, steps: int) -> None:
        self.koblitz, self.node, self.home = koblitz, node, home
        self.random = random.Random(seed)
        self.faucet, self.wallet = Faucet(node, min(steps + 10, 240)), Wallet(PHRASE)
        self.floor = node.call("getblockcount")
        self.coins: list[Coin] = []
        self.reused: set[str] = set()
        # For each transaction, the coin that it spends and its fee.
        self.sent: dict[str, tuple[Coin, int]] = {}

        (home / "phrase").write_text(PHRASE)
        self.file, self.index = home / "wallet", home / "index"
        options = ["--network", "regtest", "--labels", 9]
        self.file.write_text(koblitz.run("wallet", "--phrase", home / "phrase", *options))
        koblitz.run("index", "--into", self.index, node.url)

    def watch(self, name: str, *source: object) -> Consumer:
        state = self.home / f"{name}.state"
        command = self.koblitz.command("watch", "--wallet", self.file, "--state", state, *source)
        return Consumer(command, self.home / f"{name}.out")

    def pay(self, coin: Coin | None = None, fee: int = 1000) -> Coin:
        coin = coin or self.faucet.take()
        labels = self.random.choices([None, 0, 1, 9], k=self.random.randint(1, 3))
        amounts = [(label, self.random.randrange(200_000, 900_000)) for label in labels]
        paid = self.faucet.pay(self.wallet, amounts, coin, fee)
        self.coins += paid
        self.sent[paid[0].txid] = coin, fee
        return paid[0]

    def spend(self, coin: Coin, fee: int = 500) -> None:
        kind = self.random.choice(["p2wpkh", "p2tr"])
        self.sent[self.faucet.spend(coin, kind, fee)] = coin, fee

    def live(self) -> list[Coin]:
        return [coin for coin in self.coins if self.node.call("gettxout", coin.txid, coin.vout)]

    def bump(self) -> None:
        """Replaces a transaction and its children. A payment may go to someone else instead."""
        ours = sorted(set(self.node.call("getrawmempool")) & set(self.sent))
        if not ours:
            return
        txid = self.random.choice(ours)
        coin, _ = self.sent[txid]
        fee = round(self.node.call("getmempoolentry", txid)["fees"]["descendant"] * 1e8) * 2 + 1000
        if coin.kind == "p2wpkh" and self.random.random() < 0.7:
            self.pay(coin, fee)
        else:
            self.spend(coin, fee)

    def reorg(self) -> None:
        """To a longer chain, so that the block files agree with the node."""
        depth = min(self.random.randint(1, 3), self.node.call("getblockcount") - self.floor)
        if depth:
            self.faucet.undo(depth)
            self.bump()
            for _ in range(depth + 1):
                self.faucet.mine(self.random.choice([None, [], []]))

    def step(self, consumers: list[Consumer]) -> None:
        weights = {"pay": 5, "spend": 3, "reuse": 2, "bump": 3, "mine": 3, "reorg": 2, "kill": 3}
        match self.random.choices(list(weights), list(weights.values()))[0]:
            case "pay":
                self.pay()
            case "spend" if live := self.live():
                self.spend(self.random.choice(live))
            case "reuse" if self.coins:
                kind = self.random.choice(["p2wpkh", "p2wsh"])
                self.coins.append(self.faucet.reuse(self.random.choice(self.coins), 150_000, kind))
                self.reused.add(self.coins[-1].name)
            case "bump":
                self.bump()
            case "mine":
                self.faucet.mine()
            case "reorg":
                self.reorg()
            case "kill":
                self.random.choice(consumers).kill(consumer_too=self.random.random() < 0.5)
        time.sleep(self.random.choice([0, 0, 0.1, 0.6]))
        for consumer in consumers:
            consumer.read()
            if self.random.random() < 0.2:
                consumer.commit()

    def shows_mempool(self, books: Books) -> bool:
        mempool = set(self.node.call("getrawmempool"))
        payments = {coin.name for coin in self.coins if coin.txid in mempool}
        spends = {self.sent[txid][0].name: txid for txid in mempool & set(self.sent)}
        seen = {name for name, coin in books.items() if coin["height"] is None}
        spent = {n: c["spent_txid"] for n, c in books.items() if c["spent_height"] is None}
        is_right = all(spends.get(name) == txid for name, txid in spent.items())
        return is_right and payments - self.reused <= seen <= payments

    def scan(self, *source: object) -> dict[str, list[str]]:
        table = self.koblitz.table("coins", "--all", "--wallet", self.file, *source)
        return {f"{row['txid']}:{row['vout']}": [row[name] for name in COLUMNS] for row in table}

    def compare(self, what: str, at_node: Consumer, at_index: Consumer) -> None:
        tip = self.node.call("getbestblockhash")
        at_node.wait("the node's tip", lambda: at_node.tip == tip)
        at_node.wait("the mempool", lambda: self.shows_mempool(at_node.books))
        at_index.wait("the index's tip", lambda: at_index.tip == tip)
        fresh = self.scan(self.node.url)
        resumed = self.scan(self.node.home, "--state", self.home / "files.state")
        others = [self.scan(self.node.home), self.scan(self.index), resumed]
        found = [at_node.confirmed(), at_index.confirmed(), *others]
        expect(f"{what}: the events and all sources give {len(fresh)} coins", found, [fresh] * 5)

        quick = self.scan(self.index, "--quick", "--state", self.home / "quick.state")
        is_kept = [quick.get(n) == c for n, c in fresh.items() if c[2] == "false" and not c[6]]
        expect("a quick scan that resumes has every unspent payment", all(is_kept), True)

    def tell_reasons(self, consumer: Consumer) -> None:
        """Each kind of withdrawal, one at a time."""

        def withdrawn(
            what: str, coin: Coin, undoes: str, reason: str, act: Callable[[], object]
        ) -> None:
            consumer.wait("the mempool", lambda: self.shows_mempool(consumer.books))
            before = consumer.number
            act()

            def found() -> list[tuple[str, str]]:
                new = [event for number, event in consumer.history.items() if number > before]
                ours = [e for e in new if e.get("outpoint") == coin.name and "undoes" in e]
                return [(event["undoes"], event["reason"]) for event in ours]

            consumer.wait(what, lambda: bool(found()))
            expect(what, found(), [(undoes, reason)])

        def mine() -> None:
            tip = self.faucet.mine()
            consumer.wait("a block", lambda: consumer.tip == tip)

        def reorg() -> None:
            self.faucet.undo(1)
            self.faucet.mine([])
            self.faucet.mine([])

        def restart() -> None:
            self.node.stop()
            self.node.start("-rest", "-persistmempool=0")

        coin = self.pay()
        withdrawn("a fee bump", coin, "payment", "replaced", self.bump)
        withdrawn("a lost mempool", self.pay(), "payment", "evicted", restart)
        coin = self.pay()
        mine()
        withdrawn("a payment's reorg", coin, "payment", "reorged", reorg)
        mine()
        self.spend(coin)
        withdrawn("a spend's fee bump", coin, "spend", "replaced", self.bump)
        mine()
        withdrawn("a spend's reorg", coin, "spend", "reorged", reorg)

    def lose_credentials(self) -> None:
        """A watch that can no longer read the mempool must not leave a payment pending for ever."""
        coin = self.pay()
        consumer = self.watch("blind", self.node.url, "--cookie", self.node.cookie)
        try:
            consumer.wait("the payment", lambda: coin.name in consumer.books)
            consumer.command = consumer.command[:-2]
            consumer.kill(consumer_too=False)
            consumer.wait("its withdrawal", lambda: coin.name not in consumer.books)
            tip = self.faucet.mine()
            consumer.wait("its block", lambda: consumer.tip == tip)
            found = consumer.books[coin.name]["block_hash"]
            expect("without credentials, a watch goes on with blocks alone", found, tip)
        finally:
            consumer.stop()


def main() -> None:
    seed, steps = map(int, [*sys.argv[3:], *("1", "120")[len(sys.argv) - 3 :]])
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        koblitz, node = Koblitz(sys.argv[1]), Node(sys.argv[2], Path(scratch) / "node")
        stack.callback(node.stop)
        node.start("-rest", "-persistmempool=0")
        world = World(koblitz, node, Path(scratch), seed, steps)
        follow = koblitz.command("index", "--follow", "--into", world.index, node.url)
        indexer = stack.enter_context(subprocess.Popen(follow, stderr=subprocess.DEVNULL))
        stack.callback(indexer.kill)
        at_node = world.watch("node", node.url, "--cookie", node.cookie)
        stack.callback(at_node.stop)
        at_index = world.watch("index", world.index)
        stack.callback(at_index.stop)

        world.tell_reasons(at_node)
        world.lose_credentials()
        for step in range(1, steps + 1):
            world.step([at_node, at_index])
            if step % 15 == 0:
                world.compare(f"step {step}", at_node, at_index)
        print(dict(Counter((e["event"], e.get("reason")) for e in at_node.history.values())))


if __name__ == "__main__":
    main()
