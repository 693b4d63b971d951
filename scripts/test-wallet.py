#!/usr/bin/env python3
"""From a phrase to a balance to a sweep, on a real regtest node, with btclib as the other party.

usage: test-wallet.py KOBLITZ BITCOIND
"""

import os
import pty
import sys
import tempfile
import termios
from pathlib import Path

from bitcoind import Node, wait_until
from btclib.script import ScriptPubKey
from btclib.tx import Tx
from btclib_wallet import bip32
from btclib_wallet.psbt import Psbt
from btclib_wallet.psbt import silent_payments as bip375
from btclib_wallet.psbt.psbt import extract_tx, finalize, taproot_sig_hash
from ecc.curves import secp256k1
from ecc.ecc import ssa
from outside_wallet import KINDS, Coin, Faucet, Wallet, as_hex, public, script
from regtest import Koblitz, expect

PHRASE = "legal winner thank year wave sausage worth useful legal winner thank yellow"
PASSPHRASE = "ünïcode pass"
OTHER = Wallet("abandon " * 11 + "about")
OTHER_KEY = 0x07E5


class Story:
    def __init__(self, koblitz: Koblitz, node: Node, home: Path) -> None:
        self.koblitz, self.node, self.home = koblitz, node, home
        self.faucet = Faucet(node, 60)
        self.wallet = Wallet(PHRASE, PASSPHRASE, account=1)
        self.made: list[Coin] = []
        self.file, self.phrase = home / "wallet", home / "phrase"
        self.phrase.write_text(PHRASE + "\n")
        (home / "passphrase").write_text(PASSPHRASE + "\n", encoding="utf-8")
        self.extras = ["--passphrase", home / "passphrase", "--account", 1]
        self.at_node = ["--wallet", self.file, node.url, "--cookie", node.cookie]
        self.signing = ["--sign", self.phrase, *self.extras]

    def recover(self) -> None:
        options = [*self.extras, "--network", "regtest", "--labels", 9]
        done = self.koblitz.attempt("wallet", "--phrase", self.phrase, *options)
        self.file.write_text(done.stdout)
        fingerprint = bip32.fingerprint(self.wallet.master).hex()
        shown = [text in done.stderr for text in (fingerprint, self.wallet.address())]
        expect("the fingerprint and the address are btclib's", shown, [True, True])
        listed = self.koblitz.run("address", "--wallet", self.file, "--labels", "1-3").split()
        wanted = [self.wallet.address(label) for label in (1, 2, 3)]
        expect("so are the labelled addresses", listed, wanted)

        child, terminal = pty.fork()
        if child == 0:
            command = self.koblitz.command("wallet", "--phrase", "-", *options)
            os.execv(command[0], command)
        screen = b""
        while b"Address" not in screen:
            screen += os.read(terminal, 4096)
            if screen.endswith(b"(not shown): "):
                wait_for_no_echo(terminal)
                os.write(terminal, PHRASE.replace(" ", "\n\n").encode() + b"\n")
        os.waitpid(child, 0)
        seen = [done.stdout.strip().encode() in screen, b"sausage" in screen]
        expect(
            "a phrase pasted on many lines gives the same, and is not shown", seen, [True, False]
        )

    def pay(self, *amounts: tuple[int | None, int]) -> list[Coin]:
        coins = self.faucet.pay(self.wallet, amounts)
        self.made += coins
        return coins

    def check(self, what: str) -> None:
        """Each source lists exactly the node's unspent outputs at the wallet's keys."""
        keys = list({f"raw({coin.script.hex()})" for coin in self.made})
        unspent = self.node.call("scantxoutset", "start", keys)["unspents"]
        wanted = {(u["txid"], u["vout"], round(u["amount"] * 1e8), u["height"]) for u in unspent}
        index, state = self.home / "index", ["--state", self.home / "state"]
        self.koblitz.run("index", "--into", index, self.node.url)
        sources: list[list[object]] = [[self.node.url], [self.node.home], [index], [index, *state]]
        tables = [self.koblitz.table("coins", "--wallet", self.file, *s) for s in sources]
        found = [
            {
                (row["txid"], int(row["vout"]), int(row["value"]), int(row["height"]))
                for row in table
            }
            for table in tables
        ]
        expect(f"{what}: {len(wanted)} coins, as in the node's UTXO set", found, [wanted] * 4)

    def receive(self) -> None:
        faucet = self.faucet
        first, _ = self.pay((None, 100_000), (2, 200_000))
        (labelled,) = self.pay((7, 300_000))
        faucet.mine()
        self.check("payments")
        faucet.spend(first, "p2tr")
        faucet.mine()
        self.check("k = 0 spent while k = 1 is not")
        faucet.spend(self.pay((1, 50_000))[0])
        faucet.mine()
        self.check("a spend in the same block, by a transaction without taproot outputs")
        self.made += [faucet.reuse(first, 40_000, kind) for kind in ("p2wpkh", "p2wsh")]
        faucet.mine()
        self.check("money sent again to a spent key, with a tweak and without")

        faucet.spend(labelled)
        faucet.mine()
        self.check("a spend")
        faucet.undo(1)
        faucet.mine([])
        faucet.mine([], to=labelled.script)
        self.check("that spend reorged away, and a coinbase to its key")
        self.pay((3, 400))
        faucet.mine(
            [txid for txid in self.node.call("getrawmempool") if txid == self.made[-1].txid]
        )

    def leave_out(self) -> None:
        address = address_of("p2wpkh")
        done = self.koblitz.attempt("sweep", address, *self.at_node, "--fee-rate", 10)
        reasons = sorted(line.split(": ")[1] for line in done.stderr.splitlines() if "Left" in line)
        wanted = ["costs more than it holds.", "immature.", "spent in the mempool."]
        expect("a sweep lists the coins that it leaves out", reasons, wanted)
        self.node.mine(98)
        sweep = ["sweep", address, *self.at_node, "--fee-rate", "1.5", *self.signing]
        self.node.call("sendrawtransaction", self.koblitz.run(*sweep, "--max-coins", 2).strip())
        self.node.call("sendrawtransaction", self.koblitz.run(*sweep).strip())
        self.faucet.mine()
        self.check("a sweep in two parts, the moment that the coinbase matures")
        self.expect_empty()

    def expect_empty(self) -> None:
        summary = self.koblitz.attempt("coins", *self.at_node).stderr
        expect("the balance is zero", "Balance: 0 sat" in summary, True)

    def fund(self) -> list[Coin]:
        """Coins with labels and without, whose keys have both parities."""
        coins: list[Coin] = []
        while len({public(coin.key)[0] for coin in coins}) < 2:
            coins += self.pay((None, 90_000), (0, 80_000), (5, 70_000))
        self.faucet.mine()
        return coins

    def sweep(self, kind: str, label: int | None = None) -> None:
        coins = self.fund()
        address = OTHER.address(label) if kind == "silent" else address_of(kind)
        sweep = ["sweep", address, *self.at_node, "--fee-rate", 3]
        raw = self.koblitz.run(*sweep, *self.signing).strip()
        tx = Tx.parse(raw)
        theirs = self.sign_psbt(self.koblitz.run(*sweep).strip(), is_silent=kind == "silent")
        verdicts = [self.node.call("testmempoolaccept", [t])[0] for t in (raw, as_hex(theirs))]
        expect(
            f"{kind}: btclib signs the PSBT into the same transaction, and both are valid",
            [(v["txid"], v["allowed"], round(v["fees"]["base"] * 1e8)) for v in verdicts],
            [(tx.id.hex(), True, 3 * verdicts[0]["vsize"])] * 2,
        )
        expect("it can be replaced", max(txin.sequence for txin in tx.vin) < 0xFFFFFFFE, True)
        self.faucet.send(tx)

        if kind == "silent":
            scripts = {coin.name: coin.script for coin in coins}
            spent = [scripts[f"{i.prev_out.tx_id.hex()}:{i.prev_out.vout}"] for i in tx.vin]
            (arrived,) = OTHER.find(tx, spent, [] if label is None else [label])
        else:
            arrived = Coin(tx.id.hex(), 0, tx.vout[0].value, kind, OTHER_KEY)
        onward = self.faucet.spend(arrived)
        block = self.node.call("getblock", self.faucet.mine())
        expect("its receiver spends it", onward in block["tx"], True)
        self.expect_empty()

    def sign_psbt(self, text: str, *, is_silent: bool) -> Tx:
        """Signs from the master key and the PSBT's fields alone, as BIP-375 and BIP-376 say."""
        psbt = Psbt.b64decode(text)
        has_script = bool(psbt.outputs[0].script_pub_key)
        expect("the PSBT has version 2", (psbt.version, has_script), (2, not is_silent))
        keys = []
        for fields in (psbt_in.unknown for psbt_in in psbt.inputs):
            origin = fields[b"\x1f" + public(self.wallet.spend)]
            steps = [int.from_bytes(origin[at : at + 4], "little") for at in range(4, 24, 4)]
            master = self.wallet.master
            node = bip32.BIP32KeyData.b58decode(bip32.derive(master, steps))
            if origin[:4] != bip32.fingerprint(master):
                raise SystemExit("FAILED: the PSBT names another master key")
            key = (int.from_bytes(node.key) + int.from_bytes(fields[b"\x20"])) % secp256k1.n
            keys.append(key if public(key)[0] == 2 else secp256k1.n - key)
        if is_silent:
            bip375.set_global_share(psbt, keys)
            bip375.set_output_scripts(psbt)
        for at, key in enumerate(keys):
            signature = ssa.sign_(taproot_sig_hash(psbt, at), key)
            psbt.inputs[at].taproot_key_spend_signature = signature.serialize()
        return extract_tx(finalize(psbt))


def address_of(kind: str) -> str:
    return ScriptPubKey(script(kind, OTHER_KEY), "regtest").address


def wait_for_no_echo(terminal: int) -> None:
    wait_until("the echo to go off", lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        node = Node(sys.argv[2], Path(scratch) / "node")
        try:
            node.start("-rest")
            story = Story(Koblitz(sys.argv[1]), node, Path(scratch))
            story.recover()
            story.receive()
            story.leave_out()
            for kind in (*KINDS, "silent"):
                story.sweep(kind)
            story.sweep("silent", label=4)
        finally:
            node.stop()


if __name__ == "__main__":
    main()
