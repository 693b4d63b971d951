# mypy: allow-untyped-calls
import json
import os
import pickle
import re
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import pytest
from conftest import DESCRIPTOR, REGTEST, ROOT, command
from distributed import Client, LocalCluster, WorkerPlugin

import koblitz
import koblitz.dask
from koblitz import Wallet

ANY_PORT = "127.0.0.1:0"


@pytest.fixture(scope="module")
def client(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Any]:
    options: dict[str, Any] = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": ANY_PORT,
        "worker_dashboard_address": ANY_PORT,
        "scheduler_kwargs": {"dashboard": False},
        "local_directory": str(tmp_path_factory.mktemp("dask")),
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        yield client


def same(cluster: Any, local: Any) -> bool:
    return len(local) > 0 and bool(cluster.equals(local, check_metadata=True))


def test_ranges_and_birth_heights(client: Any, wallet: Wallet, long_index: Path) -> None:
    young = Wallet.from_descriptor(DESCRIPTOR + "?bh=80")
    assert same(koblitz.dask.scan(client, long_index, young), koblitz.scan(long_index, young))
    heights = {"from_height": 7, "to_height": 24}
    found = koblitz.dask.scan(client, long_index, [wallet, young], **heights)
    assert same(found, koblitz.scan(long_index, [wallet, young], **heights))  # type: ignore[arg-type]
    with pytest.raises(koblitz.Error, match="leaves out height 100"):
        koblitz.dask.scan(client, long_index, wallet, to_height=100)


def test_a_late_index_is_noted(client: Any, wallet: Wallet, tmp_path: Path) -> None:
    command("index", "--into", tmp_path, "--from=105", REGTEST / "blocks")
    with pytest.warns(koblitz.ScanWarning, match="below 105 are not indexed"):
        koblitz.dask.scan(client, tmp_path, wallet)


@pytest.mark.filterwarnings("ignore::koblitz.ScanWarning")
def test_prefix_rows_are_counted_in_every_part(client: Any, wallet: Wallet, tmp_path: Path) -> None:
    tweak = koblitz.SecretKey(b"1" * 32).public_key().hex()
    rows = [f"{row // 1000},{row:064x},{tweak},{row:016x}" for row in range(20_000)]
    (tmp_path / "rows.csv").write_text("\n".join(["height,txid,tweak,taproot_outputs", *rows]))
    command("index", "--into", tmp_path / "index", tmp_path / "rows.csv")
    found = koblitz.dask.scan(client, tmp_path / "index", wallet)
    assert json.loads(found.schema.metadata[b"koblitz"])["prefix_rows"] == len(rows)


def test_a_task_keeps_to_its_snapshot_and_prints_no_key(wallet: Wallet, tmp_path: Path) -> None:
    command("index", "--into", tmp_path, "--to=110", REGTEST / "blocks")
    pin = koblitz._native.Snapshot(tmp_path, None).pin()
    request = koblitz.dask._Request(str(tmp_path), pin, pickle.dumps([wallet]))
    assert "scan_priv_key" not in repr(request)
    command("index", "--into", tmp_path, REGTEST / "blocks")
    with pytest.raises(koblitz.Error, match="0 to 110"):
        koblitz.dask._scan_part((0, 114), koblitz.dask._prepare(request))


def test_a_damaged_part_fails_the_scan(
    client: Any, wallet: Wallet, long_index: Path, tmp_path: Path
) -> None:
    [path] = shutil.copytree(long_index, tmp_path / "index").glob("rows/*")
    data = bytearray(path.read_bytes())
    data[100] ^= 1
    path.write_bytes(data)
    with pytest.raises(koblitz.Error, match="checksum"):
        koblitz.dask.scan(client, tmp_path / "index", wallet, to_height=30)


def test_the_manuals_sample(client: Any, index: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (index.parent / "wallets").mkdir()
    shutil.copy(ROOT / "examples/regtest/wallet.json", index.parent / "wallets")
    monkeypatch.chdir(index.parent)
    monkeypatch.setenv("SCHEDULER", client.scheduler.address)
    [sample] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)
    names: dict[str, Any] = {}
    exec(sample, names)
    assert same(names["found"], koblitz.scan(index, names["wallets"]))


def test_a_worker_dies_in_mid_scan(
    client: Any, wallet: Wallet, long_index: Path, tmp_path: Path
) -> None:
    class Killer(WorkerPlugin):
        """The first worker to finish two parts dies with them, as it starts on the third."""

        started = 0

        def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
            self.started += finish == "executing" and "scan_part" in str(key)
            if self.started == 3:
                try:
                    (tmp_path / "victim").symlink_to(str(os.getpid()))
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    workers = set(client.run(os.getpid).values())
    client.register_plugin(Killer())
    found = koblitz.dask.scan(client, long_index, wallet)
    victim = int(os.readlink(tmp_path / "victim"))
    assert len(workers) == 2 and victim in workers and not psutil.pid_exists(victim)
    assert len(found) == 100
    assert same(found, koblitz.scan(long_index, wallet))
