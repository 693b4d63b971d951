"""From a phrase to a balance to a spend: `watch_only`, `coins`, `watch` and `sweep`."""

import json
import warnings
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

import pyarrow as pa  # type: ignore[import-untyped]

from . import _scan
from ._native import CoinJob, Job, Secret, Wallet
from ._scan import Path, ScanWarning, wallet_list, wallet_names

SCHEMA = pa.schema(
    [
        *_scan.SCHEMA,
        ("block_hash", pa.string()),
        ("time", pa.int64()),
        ("spent_txid", pa.string()),
        ("spent_height", pa.int64()),
        ("reused", pa.bool_()),
        ("uncertain", pa.bool_()),
    ]
)


class Options(TypedDict, total=False):
    """The options of `scan`, and `quick` and `dust` as on the command line."""

    from_height: int | None
    to_height: int | None
    threads: int | None
    backend: str | None
    spent: Path | None
    cookie: Path | None
    quick: bool
    dust: int


@dataclass(frozen=True)
class WatchOnly:
    """A wallet that cannot spend. Its descriptor holds the secret scan key."""

    descriptor: str = field(repr=False)
    address: str
    fingerprint: str | None


@dataclass(frozen=True)
class Sweep:
    """A transaction that has not been broadcast. Amounts are in satoshis."""

    psbt: str = field(repr=False)
    """Unsigned, in Base64."""
    transaction: bytes | None = field(repr=False)
    """Signed, if keys were given."""
    txid: str | None
    amount: int
    fee: int
    vsize: int
    inputs: list[str]
    left_out: list[tuple[str, str]]
    """Each coin that it does not spend, with the reason."""
    heights: tuple[int, int]
    labels: list[int] = field(repr=False)
    """Those that were looked for."""


def watch_only(
    keys: str,
    *,
    passphrase: str | None = None,
    account: int | None = None,
    network: str | None = None,
    birth_height: int | None = None,
    max_label: int | None = None,
) -> WatchOnly:
    """The descriptor for a BIP-39 phrase, a master xprv or the text of a wallet file.

    Any passphrase gives a valid wallet, so check the address. `max_label` is the highest label
    to look for: by default a wallet file's, or 100,000.
    """
    secret = Secret(keys, passphrase, account)
    descriptor, address, fingerprint, notes = secret.watch_only(network, birth_height, max_label)
    warn(notes)
    return WatchOnly(descriptor, address, fingerprint)


def coins(
    source: Path,
    wallets: Wallet | Iterable[Wallet],
    *,
    include_spent: bool = False,
    state: Path | None = None,
    **options: Unpack[Options],
) -> pa.Table:
    """The unspent coins of `wallets`, from any source that has spends.

    With a list of wallets, a last column names the wallet. `table.schema.metadata[b"koblitz"]`
    has the balance, and what was covered, in JSON. A `state` file lets the next call resume.
    """
    listed = wallet_list(wallets)
    rows, summary = coin_job(source, listed, state, options).coins()
    warn(summary["notes"])
    records = [dict(zip([*SCHEMA.names, "wallet"], row, strict=True)) for row in rows]
    schema = SCHEMA.with_metadata({"koblitz": json.dumps(summary)})
    if not isinstance(wallets, Wallet):
        names = wallet_names(listed)
        records = [record | {"wallet": names[record["wallet"]]} for record in records]
        schema = schema.append(pa.field("wallet", pa.string()))
    if not include_spent:
        records = [r for r in records if r["spent_height"] is None or r["uncertain"]]
    return pa.Table.from_pylist(records, schema=schema)


def watch(
    source: Path,
    wallets: Wallet | Iterable[Wallet],
    *,
    state: Path,
    after: int | None = None,
    **options: Unpack[Options],
) -> Generator[dict[str, Any], None, None]:
    """Follows a node or a growing index, and yields the events that the command line prints.

    Pass the number of the last event that you have dealt with as `after`. It ends at `to_height`,
    if that is given. The state is locked from the first event until the generator is closed.
    """
    listed = wallet_list(wallets)
    names = [] if isinstance(wallets, Wallet) else wallet_names(listed)
    events = coin_job(source, listed, state, options).watch(after, names)
    try:
        while message := events.next():
            is_event, text = message
            if is_event:
                yield json.loads(text)
            else:
                warn([text])
    finally:
        events.close()


def sweep(
    address: str,
    source: Path,
    wallet: Wallet,
    *,
    fee_rate: float,
    coins: Iterable[str] | None = None,
    max_coins: int | None = None,
    max_fee: int | None = None,
    sign: str | None = None,
    passphrase: str | None = None,
    account: int | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """Sends all of the wallet's coins, or those named as `txid:vout`, to `address`.

    `fee_rate` is in sat/vB. `sign` is a phrase, a master xprv or the text of a wallet file with
    the spend key. The limits and refusals are the command line's. It never broadcasts.
    """
    if sign is None and (passphrase is not None or account is not None):
        raise TypeError("passphrase and account go with sign")
    if isinstance(coins, str):
        raise TypeError("coins must be a list of 'txid:vout'")
    signer = None if sign is None else Secret(sign, passphrase, account)
    named = None if coins is None else list(coins)
    job = coin_job(source, wallet_list([wallet]), state, options)
    facts = job.sweep(address, fee_rate, named, max_coins, max_fee, signer)
    warn(facts.pop("notes"))
    return Sweep(**facts)


def coin_job(source: Path, wallets: list[Wallet], state: Path | None, options: Options) -> CoinJob:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    heights = options.get("from_height"), options.get("to_height")
    job = Job(wallets, *heights, options.get("threads"), options.get("backend"))
    files = options.get("spent"), options.get("cookie"), state
    return CoinJob(job, source, *files, options.get("quick", False), options.get("dust", 0))


def warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, ScanWarning, stacklevel=3)
