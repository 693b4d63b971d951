"""Coins, events and sweeps, beside the command line's."""

import csv
import io
import json
from pathlib import Path

import pytest
from conftest import REGTEST, cells, command

import koblitz

PHRASE = "abandon " * 11 + "about"
ADDRESS = "bcrt1qw508d6qejxtdg4y5r3zarvary0c5xw7kygt080"
WALLET = REGTEST / "wallet.json"
BALANCE = 440_305_101


def test_a_phrase_gives_the_command_lines_descriptor(tmp_path: Path) -> None:
    (tmp_path / "phrase").write_text(PHRASE)
    printed = command("wallet", "--phrase", tmp_path / "phrase", "--network=signet", "--account=2")
    made = koblitz.watch_only(PHRASE, network="signet", account=2)
    assert (made.descriptor, made.fingerprint) == (printed.strip(), "73c5da0a")
    assert "spscan" not in repr(made)
    with pytest.raises(koblitz.Error, match="checksum"):
        koblitz.watch_only("abandon " * 12)


def test_coins_are_the_command_lines(wallet: koblitz.Wallet, index: Path, tmp_path: Path) -> None:
    printed = command("coins", "--all", "--format=csv", "--wallet", WALLET, index)
    table = koblitz.coins(index, wallet, include_spent=True, state=tmp_path / "state")
    found = [{k: v.lower() for k, v in row.items()} for row in cells(table.drop("uncertain"))]
    assert found == list(csv.DictReader(io.StringIO(printed)))

    unspent = koblitz.coins(index, [wallet], state=tmp_path / "state")
    summary = json.loads(unspent.schema.metadata[b"koblitz"])
    assert (sum(unspent["value"].to_pylist()), summary["balance"]) == (BALANCE, BALANCE)
    assert [0, 1, 23_343_893] in summary["balance_by_label"]
    assert (summary["rows"], set(unspent["wallet"].to_pylist())) == (0, {wallet.name})
    with pytest.warns(koblitz.ScanWarning, match="were skipped"):
        koblitz.coins(index, wallet, quick=True)
    with pytest.raises(TypeError, match="quik"):
        koblitz.coins(index, wallet, quik=True)  # type: ignore[call-arg]


def test_a_watch_replays_and_frees_its_state(
    wallet: koblitz.Wallet, index: Path, tmp_path: Path
) -> None:
    state = tmp_path / "state"
    printed = command("watch", "--to=114", "--wallet", WALLET, "--state", state, index)
    events = [json.loads(line) for line in printed.splitlines()]
    assert list(koblitz.watch(index, wallet, state=state, after=0, to_height=114)) == events

    endless = koblitz.watch(index, wallet, state=state, after=5)
    assert next(endless) == events[5]
    with pytest.raises(koblitz.Error, match="another process"):
        koblitz.coins(index, wallet, state=state)
    endless.close()
    assert koblitz.coins(index, wallet, state=state).num_rows > 0


@pytest.mark.filterwarnings("ignore:this source has no mempool")
def test_a_sweep_is_the_command_lines(wallet: koblitz.Wallet, index: Path) -> None:
    printed = command("sweep", ADDRESS, "--fee-rate=2", "--wallet", WALLET, index)
    signed = koblitz.sweep(ADDRESS, index, wallet, fee_rate=2, sign=WALLET.read_text())
    assert (signed.psbt, signed.amount + signed.fee) == (printed.strip(), BALANCE)
    assert signed.transaction and signed.transaction.startswith(b"\x02\x00\x00\x00\x00\x01")

    one = koblitz.sweep(ADDRESS, index, wallet, fee_rate=2, coins=signed.inputs[:1])
    assert (one.inputs, one.transaction) == (signed.inputs[:1], None)
    with pytest.raises(koblitz.Error, match=r"max_fee=\d+"):
        koblitz.sweep(ADDRESS, index, wallet, fee_rate=1001)
    with pytest.raises(koblitz.Error, match="another wallet"):
        koblitz.sweep(ADDRESS, index, wallet, fee_rate=2, sign=PHRASE)
