"""`koblitz.scan`, and the table that scans return."""

import json
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import pyarrow as pa  # type: ignore[import-untyped]

from . import _arrow
from ._native import Job, Wallet

Path = str | os.PathLike[str]

SCHEMA = pa.schema(
    [
        ("height", pa.int64()),
        ("txid", pa.string()),
        ("vout", pa.int64()),
        ("output_key", pa.string()),
        ("value", pa.int64()),
        ("label", pa.int64()),
        ("priv_key_tweak", pa.string()),
    ]
)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ScanWarning(UserWarning):
    """Something that limits what a scan's result says, such as heights that were left out."""


def scan(
    source: Path | ArrowStream,
    wallets: Wallet | Iterable[Wallet],
    *,
    from_height: int | None = None,
    to_height: int | None = None,
    threads: int | None = None,
    backend: str | None = None,
    spent: Path | None = None,
    cookie: Path | None = None,
) -> pa.Table:
    """Finds the payments to `wallets`. It returns all of them, or raises.

    `source` is anything that the command line scans, or an Arrow table or stream with the columns
    of an index. The options are the command line's too. With a list of wallets, a last column
    names the wallet. `table.schema.metadata[b"koblitz"]` says in JSON what was covered.
    """
    listed = wallet_list(wallets)
    job = Job(listed, from_height, to_height, threads, backend)
    if isinstance(source, str | os.PathLike):
        rows, summary = job.scan_path(source, spent, cookie)
    elif not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(f"source must be a path or Arrow data, not {type(source).__name__}")
    elif spent or cookie:
        raise TypeError("spent and cookie do not go with Arrow data")
    else:
        rows, summary = job.scan_chunks(_arrow.chunks(source))
    return table(rows, summary, None if isinstance(wallets, Wallet) else listed)


def wallet_list(wallets: Wallet | Iterable[Wallet]) -> list[Wallet]:
    listed = [wallets] if isinstance(wallets, Wallet) else list(wallets)
    if not all(isinstance(wallet, Wallet) for wallet in listed):
        raise TypeError("wallets must be a Wallet or a list of them: see Wallet.from_file")
    return listed


def wallet_names(wallets: Sequence[Wallet]) -> list[str]:
    """Names that are shared get the wallet's place as well."""
    uses = Counter(wallet.name for wallet in wallets)
    return [w.name if uses[w.name] == 1 else f"{w.name}#{at}" for at, w in enumerate(wallets)]


def table(
    rows: Sequence[tuple[Any, ...]], summary: dict[str, Any], named: Sequence[Wallet] | None
) -> pa.Table:
    """The result of a scan. Its notes become warnings at the scan's caller."""
    if summary["prefix_rows"]:
        summary["notes"].append(
            f"{summary['prefix_rows']:,} rows had only output prefixes, so a match there is a "
            "candidate transaction, with no output, value or label"
        )
    for note in summary["notes"]:
        warnings.warn(note, ScanWarning, stacklevel=3)
    columns = [[row[at] for row in rows] for at in range(len(SCHEMA))]
    schema = SCHEMA.with_metadata({"koblitz": json.dumps(summary)})
    if named is not None:
        names = wallet_names(named)
        columns.append([names[row[-1]] for row in rows])
        schema = schema.append(pa.field("wallet", pa.string()))
    return pa.table(columns, schema=schema)
