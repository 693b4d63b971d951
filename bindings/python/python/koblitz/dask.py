# mypy: allow-untyped-calls
"""Scans an index on a Dask cluster."""

import os
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa  # type: ignore[import-untyped]

from ._native import Error, Job, Snapshot, Wallet
from ._scan import Path, table, wallet_list

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["scan"]

# Rows times wallets in a task: what a lost worker costs for each of its threads.
_TASK_WORK = 10_000_000
# So that the threads finish together.
_TASKS_PER_THREAD = 8


def scan(
    client: "Client",
    index: Path,
    wallets: Wallet | Iterable[Wallet],
    *,
    from_height: int | None = None,
    to_height: int | None = None,
) -> pa.Table:
    """What `koblitz.scan` gives for the index as it stands now. It fails if any part is unscanned.

    The caller and every worker must find the index at the same path. The wallets' scan keys
    travel to the scheduler and the workers.
    """
    listed, path = wallet_list(wallets), os.path.abspath(index)
    if not listed:
        raise Error("there is no wallet to scan for")
    snapshot = Snapshot(path, None)
    threads = sum(client.nthreads().values())
    count = max(_TASKS_PER_THREAD * threads, snapshot.rows() * len(listed) // _TASK_WORK)
    parts, notes = Job(listed, from_height, to_height, 1, None).split(snapshot, count)

    # A task, unlike scattered data, is run again if its worker dies. With `pure`, Dask would name
    # it by a hash of the keys.
    request = _Request(path, snapshot.pin(), pickle.dumps(listed))
    prepared = client.submit(_prepare, request, pure=False)
    futures = client.map(_scan_part, parts, prepared=prepared, pure=False)
    try:
        results = client.gather(futures)
    finally:
        client.cancel([prepared, *futures])

    summaries = [summary for _, summary in results]
    if [summary["heights"] for summary in summaries] != parts:
        raise Error("the cluster did not scan every part of the index")
    summary = summaries[-1] | {
        "heights": (parts[0][0], parts[-1][1]),
        "rows": sum(summary["rows"] for summary in summaries),
        "prefix_rows": sum(summary["prefix_rows"] for summary in summaries),
        "notes": notes + summaries[-1]["notes"],
    }
    rows = [row for rows, _ in results for row in rows]
    return table(rows, summary, None if isinstance(wallets, Wallet) else listed)


@dataclass(frozen=True)
class _Request:
    """Dask logs the arguments of a task that fails, so the wallets do not print."""

    path: str
    pin: str = field(repr=False)
    wallets: Any = field(repr=False)


def _prepare(request: _Request) -> _Request:
    """Unpickling computes the labels, which is a worker's job and not the scheduler's."""
    return _Request(request.path, request.pin, pickle.loads(request.wallets))


def _scan_part(heights: tuple[int, int], prepared: _Request) -> Any:
    job = Job(prepared.wallets, *heights, 1, None)
    return job.scan_snapshot(Snapshot(prepared.path, prepared.pin))
