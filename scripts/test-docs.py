#!/usr/bin/env python3
"""Runs every code block of the README and the guides, and checks what their text promises.

usage: test-docs.py KOBLITZ BITCOIND ELECTRUMX [PAGE...]

A regtest node stands in for mainnet. The package `koblitz` must be on Python's path. A new guide, or
a new block in one, fails until a function here follows it.
"""

import configparser
import json
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from bitcoind import Node, wait_until
from btclib.script import ScriptPubKey
from btclib_wallet.psbt import Psbt
from outside_wallet import Faucet, Wallet, script
from reader import Reader
from regtest import EXAMPLES, ROOT, records
from upstream import NODE_OPTIONS, start_electrumx

KOBLITZ, BITCOIND, ELECTRUMX, *CHOSEN = sys.argv[1:]
PHRASE = "legal winner thank year wave sausage worth useful legal winner thank yellow"
ON_REGTEST = {"koblitz wallet": "koblitz wallet --network regtest"}
ELSEWHERE = ScriptPubKey(script("p2wpkh", 7), "regtest").address

# Our build of Bitcoin Core has no bitcoin-cli.
BITCOIN_CLI = """#!/bin/bash
set -euo pipefail
params=[]
if [[ $1 == -stdin ]]; then shift && params=$(jq -Rnc '[inputs]'); fi
curl -fsS -u "$(<{cookie})" -d "{{\\"method\\": \\"$1\\", \\"params\\": $params}}" {url} | jq -r .result
"""

# The reader's own side of the sample that keeps the books. It prints them once there is a credit.
BOOKS = """
import contextlib, koblitz
url, cookie, wallet = {url!r}, {cookie!r}, koblitz.Wallet.from_file("wallet.txt")
database, rows = contextlib.nullcontext(), {{}}
def last(): return 0
def set_last(number): pass
def add(outpoint, *row): rows[outpoint] = row
def remove(outpoint): rows.pop(outpoint, None)
def credit_up_to(deep):
    if any(height <= deep for _, _, height in rows.values()):
        print([(label, value) for label, value, _ in rows.values()])
        raise SystemExit
"""


def start_node(reader: Reader, *options: str, settings: str = "") -> Node:
    """A node at the places where the guides expect one."""
    node = Node(BITCOIND, reader.path("node"))
    (node.home / "bitcoin.conf").write_text(settings)
    reader.stack.callback(node.stop, kill=True)
    node.start(*options)
    reader.ports[8332] = node.port
    for folder in ("~/.bitcoin", "/var/lib/bitcoind"):
        reader.link(folder, node.cookie.parent)
    cli = reader.path("/usr/local/bin/bitcoin-cli")
    cli.write_text(BITCOIN_CLI.format(cookie=node.cookie, url=node.url))
    cli.chmod(0o755)
    return node


def make_certificate(reader: Reader, folder: str) -> None:
    certificate = reader.path(f"{folder}/fullchain.pem")
    reader.run(
        f"cd {certificate.parent} && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        " -nodes -keyout privkey.pem -out fullchain.pem -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    reader.environment |= dict.fromkeys(("SSL_CERT_FILE", "CURL_CA_BUNDLE"), str(certificate))


def has_every_payment(output: str) -> bool:
    return all(payment["txid"] in output for payment in records("matches.csv"))


def readme(reader: Reader) -> None:
    scan, test = reader.take("sh", {"cargo run --release --": "koblitz"}).splitlines()
    output = reader.run(scan)
    reader.expect("the scan finds 37 payments", has_every_payment(output) and "37 paym" in output)
    stages = (ROOT / ".ci/run").read_text().splitlines()
    reader.expect("the stage `test` runs the test command", test in map(str.strip, stages))


def recovery(reader: Reader) -> None:
    node = start_node(reader)
    faucet = Faucet(node, 1)
    faucet.pay(Wallet(PHRASE), [(None, 70_000), (4321, 50_000)])
    faucet.mine()

    made = reader.run(reader.take("sh", ON_REGTEST | {"850000": "100"}), PHRASE)
    reader.expect("it prints the wallet's address", Wallet(PHRASE).address() in made)
    coins = reader.take("sh")
    reader.expect("it finds both coins", "Balance: 120,000 sat" in reader.run(coins))
    reader.run(reader.take("sh", {"ADDRESS": ELSEWHERE}), PHRASE)
    reader.expect("the sweep sends nothing", node.call("getrawmempool"), [])
    sent = reader.run(reader.take("sh")).split()
    reader.expect("the node takes the sweep", node.call("getrawmempool"), sent)
    faucet.mine()
    reader.expect("nothing is left", "Balance: 0 sat" in reader.run(coins))


def deposits(reader: Reader) -> None:
    node = start_node(reader)
    faucet, wallet = Faucet(node, 2), Wallet(PHRASE)
    reader.run(reader.take("sh", ON_REGTEST), PHRASE)
    addresses = reader.path("addresses.txt").read_text().split()
    reader.expect("line N has label N", addresses[4999:], [wallet.address(5000)])

    reader.environment["LAST"] = "0"
    watch = reader.start(reader.take("sh"))

    def wait_for(event: str, count: int = 1) -> None:
        wait_until(event, lambda: watch.output().count(f'"event":"{event}"') >= count)

    wait_for("tip")
    faucet.pay(wallet, [(8, 40_000)])
    wait_for("seen")
    faucet.mine()
    wait_for("confirmed")
    # A reorg takes that deposit back, and the new chain has only another one.
    faucet.undo(1)
    kept = faucet.pay(wallet, [(5000, 90_000)])
    faucet.mine([kept[0].txid])
    for _ in range(5):
        faucet.mine([])
    wait_for("withdrawn")
    wait_for("confirmed", 2)
    watch.stop()

    books = BOOKS.format(url=node.url, cookie=str(node.cookie)) + reader.take("python")
    reader.expect("the books are right", reader.python(books), "[(5000, 90000)]\n")
    reader.run(reader.take("sh", {"COLD_ADDRESS": ELSEWHERE}))
    inputs = Psbt.b64decode(reader.path("sweep.psbt").read_text().strip()).tx.vin
    reader.expect(
        "the sweep has the deposit", [i.prev_out.tx_id.hex() for i in inputs], [kept[0].txid]
    )


def server(reader: Reader) -> None:
    trial = reader.start(reader.take("sh"), port=50001)
    client = reader.take("sh")

    def history() -> tuple[int, float]:
        _, progress, entries = json.loads(reader.run(f"{{ {client} }} | jq --slurp last.params"))
        return len(entries), progress

    reader.expect("31 transactions arrive", history(), (31, 1.0))
    trial.stop()

    node = start_node(reader, *NODE_OPTIONS, settings=reader.take("ini"))
    node.submit(114, before_reorg=False)
    node.mine(1)  # A node with an old tip says that it is still syncing.
    home = reader.path("electrumx")
    reader.ports[60001] = start_electrumx(ELECTRUMX, home, node, node.port, reader.stack)
    reader.path("/etc/koblitz/server.toml").write_text(reader.take("toml"))
    make_certificate(reader, "/etc/koblitz")

    # systemd reads the unit, and we do what it says.
    text = reader.take("ini")
    reader.path("koblitz.service").write_text(text)
    reader.expect(
        "systemd takes the unit", reader.run("systemd-analyze verify koblitz.service"), ""
    )
    unit = configparser.ConfigParser()
    unit.read_string(text)
    reader.path(f"/var/lib/{unit['Service']['StateDirectory']}").mkdir()
    service = reader.start(unit["Service"]["ExecStart"], port=9332)
    metrics = reader.take("sh")
    wait_until("four metrics of 1", lambda: reader.run(metrics).split()[1::2] == ["1"] * 4)
    reader.run(f"MAINPID={service.process.pid}; {unit['Service']['ExecReload']}")
    reader.expect("it serves the node's chain after a reload", history(), (31, 1.0))
    service.stop()


def light_wallets(reader: Reader) -> None:
    node = start_node(reader)
    node.submit(114, before_reorg=False)
    node.mine(1)
    reader.path("server.toml").write_text(reader.take("toml"))
    make_certificate(reader, ".")
    reader.path("/var/lib/koblitz").mkdir()
    serve, info = reader.take("sh").splitlines()
    service = reader.start(serve, port=8443)
    wait_until("the index", lambda: '"height":115' in reader.attempt(info).stdout)

    reader.link("wallet.txt", EXAMPLES / "wallet.json")
    reader.expect("it finds the coins", "Balance: 440,305,101 sat" in reader.run(reader.take("sh")))
    program = f"import koblitz\nprint({reader.take('python')}['txid'].to_pylist())"
    reader.expect("Python finds the payments", has_every_payment(reader.python(program)))
    service.stop()


def switching(reader: Reader) -> None:
    install = reader.take("sh")
    reader.path("backend.c").write_text(reader.take("c"))
    backend = reader.run("exec 2>&1\n" + install + reader.take("sh")).splitlines()[-1]
    reader.expect("the program names a back end", backend in reader.run("koblitz info").split())


PAGES: dict[str, Callable[[Reader], None]] = {
    "README.md": readme,
    "docs/guides/recovery.md": recovery,
    "docs/guides/deposits.md": deposits,
    "docs/guides/server.md": server,
    "docs/guides/light-wallets.md": light_wallets,
    "docs/guides/switching.md": switching,
}


def main() -> None:
    guides = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/guides/*.md"))
    for page in CHOSEN or ["README.md", *guides]:
        if page not in PAGES:
            raise SystemExit(f"FAILED: nothing follows {page}")
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            reader = Reader(page, home, KOBLITZ, stack)
            PAGES[page](reader)
            reader.expect("every block has run", [block.content for block in reader.blocks], [])


if __name__ == "__main__":
    main()
