#!/usr/bin/env python3
"""Drives the BlindBit services of `koblitz serve` with grpcio, urllib and koblitz's own commands.

Usage: test-light.py KOBLITZ [BITCOIND]      Needs: pip install grpcio-tools; openssl

It serves the bundled chain with and without TLS. Given a bitcoind, it also follows that on regtest.
Everything listens on loopback only.
"""

import gzip
import importlib
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import payer
from bitcoind import Node, wait_until
from curve import G
from regtest import EXAMPLES, ROOT, Koblitz, columns, expect, records

grpc: Any = importlib.import_module("grpc")

WALLET = "--wallet", EXAMPLES / "wallet.json"
SIGNED = "--fee-rate=2", "--sign", EXAMPLES / "wallet.json"
ANY_PORT = "127.0.0.1:0"
NO_PROXY = [("grpc.enable_http_proxy", 0)]


@contextmanager
def serving(koblitz: Koblitz, log: Path, *options: object) -> Iterator[dict[str, str]]:
    """Gives the URL of each scheme."""
    command = koblitz.command("serve", "--listen", ANY_PORT, "--metrics", ANY_PORT, *options)
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as server:
        try:
            wait_until("the server", lambda: "/metrics" in log.read_text() or bool(server.poll()))
            urls = re.findall(r"light wallets at ((\w+):\S+)", log.read_text())
            yield {scheme: url for url, scheme in urls}
            server.terminate()
            expect("a clean shutdown", server.wait(60), 0)
        except BaseException:
            print(log.read_text(), file=sys.stderr)
            server.kill()
            raise


def fetch(url: str, body: object = None, trust: ssl.SSLContext | None = None) -> Any:
    """The JSON of a reply, whatever its status."""
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Accept-Encoding": "gzip"})
    try:
        with urllib.request.build_opener(*handlers).open(request) as reply:
            is_packed = reply.headers["Content-Encoding"] == "gzip"
            return json.loads(gzip.decompress(reply.read()) if is_packed else reply.read())
    except urllib.error.HTTPError as error:
        return json.load(error)


def compile_schema(home: Path) -> tuple[Any, Any]:
    options = f"-I{ROOT / 'docs'}", f"--python_out={home}", f"--grpc_python_out={home}"
    subprocess.check_call([sys.executable, "-m", "grpc_tools.protoc", *options, "blindbit.proto"])
    sys.path.append(str(home))
    return importlib.import_module("blindbit_pb2"), importlib.import_module("blindbit_pb2_grpc")


def taproot_inputs() -> dict[str, list[tuple[str, str, int, str]]]:
    """By block hash: the spender, the outpoint and the key, from the node's recorded replies."""
    lines = subprocess.check_output(["zstd", "-dc", EXAMPLES / "replies.jsonl.zst"]).splitlines()
    bodies = [json.loads(line).get("body", "") for line in lines]
    replies = [json.loads(body) for body in bodies if '"prevout"' in body]
    return {
        block["hash"]: [
            (tx["txid"], spent["txid"], spent["vout"], spent["prevout"]["scriptPubKey"]["hex"][4:])
            for tx in block["tx"][1:]
            for spent in tx["vin"]
            if spent["prevout"]["scriptPubKey"]["type"] == "witness_v1_taproot"
        ]
        for block in (reply.get("result", reply) for reply in replies)
        if "tx" in block
    }


def read_every_method(pb: Any, stub: Any) -> None:
    nothing = importlib.import_module("google.protobuf.empty_pb2").Empty()
    info = stub.GetInfo(nothing)
    found = info.network, info.height, info.tweaks_cut_through_with_dust_filter
    expect("GetInfo", found, ("regtest", 114, True))
    expect("GetBestBlockHeight", stub.GetBestBlockHeight(nothing).block_height, 114)

    hashes = [block["block_hash"] for block in records("chain.csv")]
    each = [pb.BlockHeightRequest(block_height=height) for height in range(115)]
    found_hashes = [stub.GetBlockHashByHeight(at).block_hash.hex() for at in each]
    expect("GetBlockHashByHeight", found_hashes, hashes)

    inputs = taproot_inputs()
    spent = ["".join(key[:16] for *_, key in inputs.get(block, [])) for block in hashes]
    expect("the chain spends taproot outputs", any(spent), True)
    expect(
        "GetSpentOutputsShort", [stub.GetSpentOutputsShort(at).index.hex() for at in each], spent
    )

    rows = records("tweaks.csv")
    rows.sort(key=lambda row: (int(row["height"]), bytes.fromhex(row["txid"])[::-1]))
    expect(
        "GetFullBlock",
        [
            [block.block_identifier.block_hash.hex(), tx.txid.hex(), tx.tweak.hex()]
            + [" ".join(f"{out.vout}:{out.pubkey.hex()}:{out.amount}" for out in tx.utxos)]
            + [tx.inputs.hex()]
            for block in map(stub.GetFullBlock, each)
            for tx in block.index
        ],
        [
            columns([row], "block_hash txid tweak taproot_outputs")[0]
            + [
                "".join(
                    txid + vout.to_bytes(4, "little").hex()
                    for spender, txid, vout, _ in inputs[row["block_hash"]]
                    if spender == row["txid"]
                )
            ]
            for row in rows
        ],
    )

    def short(items: Any) -> list[list[str]]:
        return [[tx.txid.hex(), tx.tweak.hex(), tx.outputs_short.hex()] for tx in items]

    wanted = [
        [
            [
                row["txid"],
                row["tweak"],
                "".join(re.findall(r":(\w{16})\w+:", row["taproot_outputs"])),
            ]
            for row in rows
            if row["block_hash"] == block
        ]
        for block in hashes
    ]
    whole = pb.RangedBlockHeightRequestFiltered(start=0, end=114)
    expect("StreamComputeIndex", [short(it.index) for it in stub.StreamComputeIndex(whole)], wanted)
    expect(
        "StreamBlockScanDataShort",
        [
            (
                block.block_identifier.block_height,
                short(block.comp_index),
                block.spent_outputs.hex(),
            )
            for block in stub.StreamBlockScanDataShort(whole)
        ],
        list(zip(range(115), wanted, spent)),
    )
    whole.end = 115
    expect("a height beyond the tip", stub.StreamComputeIndex(whole).code().name, "NOT_FOUND")


def bundled_chain(koblitz: Koblitz, home: Path) -> None:
    pb, services = compile_schema(home)
    koblitz.run("index", EXAMPLES / "blocks", "--into", home / "bundled")
    certificate = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=koblitz"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    subprocess.check_call(certificate.split(), cwd=home, stderr=subprocess.DEVNULL)
    options = [f"--{name}-listen={ANY_PORT}" for name in ("http", "http-tls", "grpc", "grpc-tls")]
    options += [f"--tls-cert={home}/cert.pem", f"--tls-key={home}/key.pem", "--http-base-path=a/b"]
    with serving(koblitz, home / "bundled.log", "--index", home / "bundled", *options) as urls:
        wait_until("the index", lambda: "height" in fetch(f"{urls['http']}/info"))
        with grpc.insecure_channel(urls["grpc"].removeprefix("grpc://"), NO_PROXY) as channel:
            read_every_method(pb, services.OracleServiceStub(channel))
        trust = grpc.ssl_channel_credentials((home / "cert.pem").read_bytes())
        with grpc.secure_channel(
            urls["grpcs"].removeprefix("grpcs://"), trust, NO_PROXY
        ) as channel:
            read_every_method(pb, services.OracleServiceStub(channel))

        pinned = ssl.create_default_context(cafile=home / "cert.pem")
        tweaks = [row["tweak"] for row in records("tweaks.csv") if row["height"] == "103"]
        found = fetch(f"{urls['https']}/tweak-index/103", trust=pinned)
        expect("version 1 over TLS", sorted(found), sorted(tweaks))

        words = "invalid peer certificate"
        koblitz.expect_error("an unknown certificate", words, "scan", *WALLET, urls["grpcs"])
        os.environ["SSL_CERT_FILE"] = str(home / "cert.pem")
        paid = "height txid vout value priv_key_tweak"
        for url in urls["grpc"], urls["grpcs"]:
            found = sorted(columns(koblitz.scan(url), paid))
            expect(f"a scan of {url}", found, sorted(columns(records("matches.csv"), paid)))
        wrong_port = "grpc://" + urls["http"].split("/")[2]
        koblitz.expect_error("the port of version 1", wrong_port, "scan", *WALLET, wrong_port)


def coins_without_a_node(
    koblitz: Koblitz, home: Path, node: Node, url: str, catch_up: Callable[[], object]
) -> None:
    """The wallet has one coin so far."""

    def confirm(*transactions: str) -> list[str]:
        txids = [node.call("sendrawtransaction", transaction) for transaction in transactions]
        node.mine(1)
        catch_up()
        return txids

    def pay(height: int, script: bytes | None = None) -> str:
        coinbase = node.call("getblock", node.call("getblockhash", height))["tx"][0]
        return payer.spend(coinbase, 4_999_990_000, script).hex

    def sweep(address: str, *options: str) -> str:
        return koblitz.run("sweep", address, *WALLET, url, *SIGNED, *options).strip()

    def coins(*options: object) -> dict[str, list[str]]:
        table = koblitz.table("coins", *WALLET, url, "--all", *options)
        fields = columns(table, "reused spent_txid spent_height uncertain")
        return dict(zip((coin["txid"] for coin in table), fields))

    state = "--state", home / "coins.state"
    catch_up()
    (first,) = coins(*state)
    script = bytes.fromhex(node.call("gettxout", first, 0)["scriptPubKey"]["hex"])
    reused, named, unnamed, kept = confirm(pay(2, script), pay(3), pay(4), pay(5))
    expect("five coins", sorted(coins(*state)), sorted([first, reused, named, unnamed, kept]))

    # Only a transaction with a taproot output has its inputs listed.
    taproot = node.call("decodescript", payer.taproot(G).hex())["address"]
    other = node.call("decodescript", "0014" + 20 * "11")["address"]
    sweeps = [(taproot, named), (other, unnamed), (other, reused)]
    spender, *_ = confirm(*(sweep(address, f"--coin={txid}:0") for address, txid in sweeps))
    height = str(node.call("getblockcount"))
    wanted = {
        first: ["false", "", height, "true"],
        reused: ["true", "", height, "true"],
        named: ["false", spender, height, "false"],
        unnamed: ["false", "", height, "false"],
        kept: ["false", "", "", "false"],
    }
    expect("spends, resumed", coins(*state), wanted)
    expect("spends, afresh", coins(), wanted)
    expect("--quick skips what is spent", sorted(coins("--quick")), sorted([first, kept]))
    summary = koblitz.attempt("coins", *WALLET, url).stderr
    for words in "no mempool", f"tip is height {height}", "Balance: 4,999,990,000 sat":
        expect(f"the summary says {words}", words if words in summary else summary, words)

    watch = "watch", *WALLET, url, "--state", home / "watch.state", "--to", height
    events = [json.loads(line) for line in koblitz.run(*watch).splitlines()]
    spent = {it["outpoint"][:64]: it.get("uncertain") for it in events if it["event"] == "spent"}
    expect("watch's spends", sorted(spent), sorted([first, reused, named, unnamed]))
    expect("watch's doubts", sorted(filter(spent.get, spent)), sorted([first, reused]))

    last = sweep(other)
    inputs = [spent["txid"] for spent in node.call("decoderawtransaction", last)["vin"]]
    expect("a sweep leaves uncertain coins out", inputs, [kept])
    confirm(last)
    expect("the sweep is seen", coins(*state)[kept][2], str(int(height) + 1))
    node.call("invalidateblock", node.call("getbestblockhash"))
    node.call("generateblock", "raw(52)", [])
    catch_up()
    expect("the sweep is reorged away", coins(*state), wanted)


def real_node(koblitz: Koblitz, home: Path, node: Node) -> None:
    node.start()
    first = node.call("generatetodescriptor", 101, payer.COIN_DESCRIPTOR)[0]
    payment = payer.spend(node.call("getblock", first)["tx"][0], 4_999_990_000)
    options = f"--node={node.url}", f"--cookie={node.cookie}", f"--index={home / 'followed'}"
    listen = f"--http-listen={ANY_PORT}", f"--grpc-listen={ANY_PORT}"
    with serving(koblitz, home / "followed.log", *options, *listen) as urls:

        def paid() -> list[list[str]]:
            tip = f"{urls['http']}/block-hash/{node.call('getblockcount')}"
            wanted = node.call("getbestblockhash")
            wait_until("the tip", lambda: fetch(tip).get("block_hash") == wanted)
            return columns(koblitz.scan(urls["grpc"]), "height txid")

        forward = f"{urls['http']}/forward-tx"
        expect("forward-tx gives the txid", fetch(forward, {"data": payment.hex}), payment.txid)
        expect("the node has it", node.call("getrawmempool"), [payment.txid])
        expect(
            "the node's refusal", "decode failed" in fetch(forward, {"data": "00"})["error"], True
        )
        node.mine(1)
        expect("the payment, confirmed", paid(), [["102", payment.txid]])
        node.call("invalidateblock", node.call("getbestblockhash"))
        node.call("generateblock", "raw(52)", [])
        expect("the payment, reorged away", paid(), [])
        node.mine(3)
        coins_without_a_node(koblitz, home, node, urls["grpc"], paid)


def main() -> None:
    koblitz = Koblitz(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        bundled_chain(koblitz, home)
        if len(sys.argv) > 2:
            node = Node(sys.argv[2], home / "node")
            try:
                real_node(koblitz, home, node)
            finally:
                node.stop()


if __name__ == "__main__":
    main()
