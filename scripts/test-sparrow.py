#!/usr/bin/env python3
"""Checks that a wallet with Sparrow's habits loses no payment, whatever befalls its server.

A real bitcoind on regtest gets random payments, blocks and reorgs, and a real ElectrumX follows it.
Several servers stand on the two, half of them with ZMQ. Each has one wallet, and its own random
schedule of outages, kills and first builds. Everything listens on loopback only.
"""

import argparse
import asyncio
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from random import Random

from bitcoind import Node, spare_port
from payer import COIN_DESCRIPTOR, Transaction, spend
from regtest import Koblitz, expect
from relay import Relay
from sparrow import Sparrow
from upstream import NODE_OPTIONS, start_electrumx

COINS = 140
SUBSIDY = 50 * 10**8
PATIENCE = 120
STRANGER = b"\x51\x20" + bytes(range(32))


class Chain:
    """Drives the node, and knows what each of its blocks pays."""

    def __init__(self, node: Node, random: Random) -> None:
        self.node, self.random = node, random
        self.best: list[str] = [node.call("getblockhash", 0)]
        # For each block there has been, the height of each payment up to it.
        self.paid: dict[str, dict[str, int]] = {self.best[0]: {}}
        self.orphaned: set[tuple[str, int]] = set()
        # The coin that each payment spends.
        self.payments: dict[str, str] = {}
        self.unsent: list[str] = []
        self.note(node.call("generatetodescriptor", COINS, COIN_DESCRIPTOR), [])
        self.unsent = [node.call("getblock", block)["tx"][0] for block in self.best[1:]]
        self.bury()

    def note(self, blocks: list[str], txids: list[str]) -> None:
        """Records new blocks, of which the first holds `txids`."""
        new = {txid: len(self.best) for txid in txids if txid in self.payments}
        self.paid |= dict.fromkeys(blocks, self.paid[self.best[-1]] | new)
        self.best += blocks

    def payment(self) -> Transaction:
        coin = self.unsent.pop()
        transaction = spend(coin, SUBSIDY - 1000)
        self.payments[transaction.txid] = coin
        return transaction

    def unconfirmed(self) -> list[str]:
        waiting = set(self.node.call("getrawmempool"))
        return [txid for txid in self.payments if txid in waiting]

    def mine(self, transactions: list[str], empty_blocks: int = 0) -> None:
        """Mines txids from the mempool, or whole transactions. Only then does the node see them."""
        for _ in range(1 + empty_blocks):
            script = f"raw(6a08{self.random.randbytes(8).hex()})"
            made = self.node.call("generateblock", script, transactions, False)
            txids = [self.txid(transaction) for transaction in transactions]
            self.note([made["hash"]], txids)
            self.node.call("submitblock", made["hex"])
            transactions = []

    def txid(self, transaction: str) -> str:
        if len(transaction) == 64:
            return transaction
        return str(self.node.call("decoderawtransaction", transaction)["txid"])

    def broadcast(self) -> None:
        self.node.call("sendrawtransaction", self.payment().hex)

    def replace(self) -> None:
        for txid in self.unconfirmed()[:1]:
            rival = spend(self.payments[txid], SUBSIDY - 10_000, STRANGER)
            self.node.call("sendrawtransaction", rival.hex)

    def confirm(self) -> None:
        self.mine(self.node.call("getrawmempool"))

    def pay_in_a_block(self) -> None:
        self.mine([self.payment().hex])

    def bury(self) -> None:
        """Puts a payment beyond the reach of a wallet that resumes from the new tip."""
        self.mine([self.payment().hex] if len(self.best) > COINS + 1 else [], empty_blocks=105)

    def reorg(self) -> None:
        depth = self.random.randint(1, 3)
        old_tip, first = self.best[-1], self.best[-depth]
        del self.best[-depth:]
        self.orphaned |= self.paid[old_tip].items() - self.paid[self.best[-1]].items()
        self.node.call("invalidateblock", first)
        self.mine([self.payment().hex], empty_blocks=depth)

    def step(self) -> None:
        weights = {
            self.broadcast: 6,
            self.replace: 2,
            self.confirm: 3,
            self.pay_in_a_block: 6,
            self.reorg: 2,
            self.bury: 1,
        }
        if len(self.unsent) > 10:
            self.random.choices(list(weights), list(weights.values()))[0]()

    def expected(self) -> dict[str, int]:
        return self.paid[self.best[-1]] | dict.fromkeys(self.unconfirmed(), 0)


class Site:
    """A server, the relays through which it reaches its sources, and its wallet."""

    def __init__(
        self, koblitz: Koblitz, home: Path, chain: Chain, upstream: int, zmq: int | None
    ) -> None:
        self.home, self.chain, self.metrics = home, chain, spare_port()
        self.node, self.upstream = Relay(chain.node.port), Relay(upstream)
        self.zmq = Relay(zmq) if zmq else None
        self.wallet = Sparrow(
            spare_port(),
            paid_up_to=lambda block: chain.paid[block],
            was_orphaned=lambda txid, height: (txid, height) in chain.orphaned,
        )
        self.command = koblitz.command(
            *("serve", "--network=regtest", "--threads=1", "--index", home / "index"),
            *(f"--node=http://127.0.0.1:{self.node.port}", "--cookie", chain.node.cookie),
            f"--electrum=tcp://127.0.0.1:{self.upstream.port}",
            *(f"--listen=127.0.0.1:{self.wallet.port}", f"--metrics=127.0.0.1:{self.metrics}"),
            *([f"--zmq=tcp://127.0.0.1:{self.zmq.port}"] if self.zmq else []),
        )
        self.process: subprocess.Popen[bytes] | None = None
        home.mkdir()

    def log(self, line: str) -> None:
        with (self.home / "log").open("a") as log:
            print(f"-- {line}", file=log)

    def kill(self) -> None:
        if self.process:
            if self.process.poll() is not None:
                self.wallet.faults["the server ended"] = f"status {self.process.returncode}"
            self.process.kill()
            self.process.wait()
        self.process = None

    def start(self) -> None:
        if not self.process:
            with (self.home / "log").open("a") as log:
                self.process = subprocess.Popen(self.command, stderr=log)

    async def mend(self) -> None:
        for relay in filter(None, [self.node, self.upstream, self.zmq]):
            await relay.mend()
        self.start()

    def lose_the_node(self) -> None:
        for relay in filter(None, [self.node, self.zmq]):
            relay.cut()

    def lose_upstream(self) -> None:
        self.upstream.cut()

    def stall_upstream(self) -> None:
        self.upstream.stall()

    def build_slowly(self) -> None:
        self.kill()
        shutil.rmtree(self.home / "index", ignore_errors=True)
        self.node.delay = 0.01
        self.start()

    async def suffer(self, random: Random, end: float) -> None:
        """Goes through every trouble in turn, in a random order, and at times two at once."""
        longest = (end - time.monotonic()) / 7
        troubles: list[Callable[[], None]] = [
            self.lose_the_node,
            self.lose_upstream,
            self.stall_upstream,
            self.kill,
        ]
        # On a busy machine a first build can outlast the schedule, so only half the sites have any.
        if int(self.home.name[-1]) % 2:
            troubles.append(self.build_slowly)
        while True:
            for trouble in random.sample(troubles, len(troubles)):
                await asyncio.sleep(min(random.uniform(1, 9), end - time.monotonic()))
                if time.monotonic() >= end:
                    return
                for each in [trouble, *random.sample(troubles, random.random() < 0.3)]:
                    self.log(each.__name__)
                    each()
                await asyncio.sleep(min(random.uniform(0.5, longest), end - time.monotonic()))
                self.log("mend")
                await self.mend()

    def reads_zmq(self) -> bool:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.metrics}/metrics") as page:
            return b"\nkoblitz_zmq_messages_total 0\n" not in page.read()

    def verdict(self, expected: dict[str, int]) -> dict[str, str]:
        faults = dict(self.wallet.faults)
        if differing := self.wallet.payments().items() ^ expected.items():
            faults["wrong payments"] = f"{len(differing)}, such as {min(differing)}"
        if self.wallet.saved_height != len(self.chain.best) - 1:
            faults["stale tip"] = str(self.wallet.saved_height)
        if not self.wallet.is_scanned:
            faults["unfinished scan"] = "no progress 1.0"
        return faults


async def grow(chain: Chain, end: float) -> None:
    while time.monotonic() < end:
        await asyncio.sleep(chain.random.uniform(0.2, 1.5))
        await asyncio.to_thread(chain.step)


async def lag(relay: Relay, random: Random, end: float) -> None:
    """Keeps ElectrumX from its node now and then. It polls only every 5 s in any case."""
    while time.monotonic() + 15 < end:
        await asyncio.sleep(random.uniform(5, 25) / 3)
        if random.random() < 0.4:
            relay.stall()
            await asyncio.sleep(random.uniform(2, 6))
            await relay.mend()


async def settle(chain: Chain, sites: list[Site], excused: set[str]) -> dict[str, int]:
    """Waits until the wallets have all payments, or have no hope of it, and gives those."""
    expected, deadline = chain.expected(), time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        if all(site.wallet.faults or site.verdict(expected).keys() <= excused for site in sites):
            break
        await asyncio.sleep(0.2)
    return expected


async def run(args: argparse.Namespace, home: Path, stack: ExitStack) -> None:
    node, zmq = Node(args.bitcoind, home / "node"), spare_port()
    stack.callback(node.stop, kill=True)
    node.start(*NODE_OPTIONS, f"-zmqpubsequence=tcp://127.0.0.1:{zmq}")
    chain = Chain(node, Random(f"{args.seed} chain"))
    chain.pay_in_a_block()
    behind = Relay(node.port)
    await behind.mend()
    upstream = await asyncio.to_thread(
        start_electrumx, args.electrumx, home / "electrumx", node, behind.port, stack
    )

    def site(program: str, name: str, zmq: int | None) -> Site:
        return Site(Koblitz(program), home / name, chain, upstream, zmq)

    ours = [site(args.koblitz, f"zmq-{n}", zmq) for n in range(args.servers // 2)]
    ours += [site(args.koblitz, f"polling-{n}", None) for n in range(args.servers - len(ours))]
    # Payments come so often here that the usual 30 s of quiet would hold nearly every header.
    (home / "brief.toml").write_text("header_hold_seconds = 3")
    for each in ours:
        each.command += ["--config", str(home / "brief.toml")]
    flawed = [site(args.flawed, f"flawed-{n}", None) for n in range(2 if args.flawed else 0)]
    async with asyncio.TaskGroup() as tasks:
        for each in ours + flawed:
            stack.callback(each.kill)
            await each.mend()
        wallets = [tasks.create_task(each.wallet.run()) for each in ours + flawed]
        await settle(chain, ours, {"stale tip"})
        end = time.monotonic() + args.seconds
        await asyncio.gather(
            grow(chain, end),
            lag(behind, Random(f"{args.seed} lag"), end),
            *(s.suffer(Random(f"{args.seed} {s.home.name}"), end) for s in ours + flawed),
        )
        await settle(chain, ours, {"stale tip"})
        # The links that were cut must carry news again.
        chain.pay_in_a_block()
        chain.broadcast()
        expected = await settle(chain, ours, set())
        for wallet in wallets:
            wallet.cancel()
    reads_zmq = [each.reads_zmq() for each in ours]
    for each in ours + flawed:
        each.lose_the_node()
        each.lose_upstream()
    behind.cut()
    await asyncio.sleep(0.5)

    print(f"seed {args.seed}: {len(chain.best)} blocks, {len(chain.orphaned)} payments orphaned")
    expect("ZMQ is read where it is given", reads_zmq, [bool(each.zmq) for each in ours])
    for each in ours:
        print(f"{each.home.name}: {each.wallet.scans} scans, {each.wallet.headers} headers saved")
        if faults := each.verdict(expected):
            print((each.home / "log").read_text(), file=sys.stderr)
        expect(f"{each.home.name}: exactly the {len(expected)} payments", faults, {})
    if flawed:
        faults = flawed[0].verdict(expected) | flawed[1].verdict(expected)
        print("\n".join(f"flawed: {kind}: {example}" for kind, example in faults.items()))
        is_caught = bool(faults.keys() & {"header before a payment", "failed fetch"})
        expect("the flawed server is caught", is_caught, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for program in ("koblitz", "bitcoind", "electrumx"):
        parser.add_argument(program)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=45, help="a trouble lasts up to a seventh")
    parser.add_argument("--servers", type=int, default=4)
    parser.add_argument("--flawed", metavar="KOBLITZ", help="also run this one, which must fail")
    args = parser.parse_args()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        asyncio.run(run(args, home, stack))


if __name__ == "__main__":
    main()
