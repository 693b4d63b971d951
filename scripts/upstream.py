"""A real ElectrumX on regtest, as the server's upstream."""

import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from bitcoind import Node, spare_port, wait_until

# What ElectrumX needs of its node.
NODE_OPTIONS = ("-txindex", "-txospenderindex", "-rest")


def start_electrumx(program: str, home: Path, node: Node, node_port: int, stack: ExitStack) -> int:
    """Returns its port. It reaches the node at `node_port`, which may be a relay's."""
    port = spare_port()
    home.mkdir()
    settings = {
        "COIN": "Bitcoin",
        "NET": "regtest",
        "DB_ENGINE": "leveldb",
        "DB_DIRECTORY": str(home),
        "DAEMON_URL": f"http://{node.cookie.read_text()}@127.0.0.1:{node_port}",
        "SERVICES": f"tcp://127.0.0.1:{port}",
        "PEER_DISCOVERY": "off",
        "PEER_ANNOUNCE": "",
        "ALLOW_ROOT": "1",
        "COST_SOFT_LIMIT": "0",
        "COST_HARD_LIMIT": "0",
    }
    log = stack.enter_context((home / "log").open("w"))
    environment = {"PATH": os.defpath, **settings}
    process = subprocess.Popen([program], env=environment, stdout=log, stderr=log)
    stack.enter_context(process)
    stack.callback(process.kill)

    def listens() -> bool:
        if process.poll() is not None:
            raise SystemExit(f"FAILED: ElectrumX ended\n{(home / 'log').read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until("ElectrumX", listens)
    return port
