"""Coins, events and sweeps, beside the command line's."""

import csv
import io
import json
import shutil
from hashlib import sha256
from pathlib import Path
from typing import Any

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


def test_every_option_of_a_phrase_counts(tmp_path: Path) -> None:
    (tmp_path / "phrase").write_text(PHRASE)
    (tmp_path / "word").write_text("word")
    printed = command("wallet", "--phrase", tmp_path / "phrase", "--passphrase", tmp_path / "word")
    with pytest.warns(koblitz.ScanWarning, match="this wallet is for mainnet"):
        made = koblitz.watch_only(PHRASE, passphrase="word")
    assert made.descriptor == printed.strip()
    made = koblitz.watch_only(PHRASE, network="signet", birth_height=9, max_label=2)
    wallet = koblitz.Wallet.from_descriptor(made.descriptor)
    assert (wallet.birth_height, wallet.labels) == (9, [0, 1, 2])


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


def test_coins_name_their_wallet_and_take_the_options(wallet: koblitz.Wallet, index: Path) -> None:
    stranger = koblitz.Wallet(koblitz.SecretKey(b"1" * 32), koblitz.SecretKey(b"2" * 32))
    late = koblitz.coins(index, [stranger, wallet], from_height=111)
    assert set(late["wallet"].to_pylist()) == {wallet.name}
    assert min(late["height"].to_pylist()) == 111
    with pytest.warns(koblitz.ScanWarning, match="skipped"):
        assert 0 < len(koblitz.coins(index, wallet, quick=True, dust=10_000_000)) < 36
    with pytest.raises(FileNotFoundError, match="absent"):
        koblitz.coins(REGTEST / "tweaks.csv", wallet, spent=index / "absent")


def test_a_second_coin_on_a_key_is_marked(wallet: koblitz.Wallet, tmp_path: Path) -> None:
    def hashed(data: bytes) -> bytes:
        return sha256(sha256(data).digest()).digest()

    # Block 115, whose coinbase pays the key of an earlier coin.
    before = koblitz.coins(REGTEST / "blocks", wallet)
    parent = bytes.fromhex(json.loads(before.schema.metadata[b"koblitz"])["tip"])[::-1]
    key = before["output_key"][0].as_py()
    spends = "01" + "00" * 32 + "ffffffff" + "020173" + "ffffffff"
    coinbase = bytes.fromhex(f"02000000 {spends} 01 e803000000000000 225120{key} 00000000")
    start = b"\0\0\0\x20" + parent + hashed(coinbase) + bytes.fromhex("00000000 ffff7f20")
    headers = (start + nonce.to_bytes(4) for nonce in range(99))
    block = next(header for header in headers if hashed(header)[31] < 0x7F) + b"\1" + coinbase
    blocks = shutil.copytree(REGTEST / "blocks", tmp_path / "blocks")
    mask = (blocks / "xor.dat").read_bytes()
    for name, body, checksum in ("blk", block, b""), ("rev", b"\0", hashed(parent + b"\0")):
        record = bytes.fromhex("fabfb5da") + len(body).to_bytes(4, "little") + body + checksum
        masked = bytes(byte ^ mask[at % 8] for at, byte in enumerate(record))
        (blocks / f"{name}00001.dat").write_bytes(masked)
    assert koblitz.coins(blocks, wallet)["reused"].to_pylist() == [False] * len(before) + [True]


def test_a_coin_that_may_be_spent_is_listed_as_uncertain(
    wallet: koblitz.Wallet, index: Path, tmp_path: Path
) -> None:
    state = tmp_path / "state"
    before = koblitz.coins(index, wallet, include_spent=True, state=state).to_pylist()
    [spent] = [coin for coin in before if coin["spent_height"]]
    assert not any(coin["uncertain"] for coin in before)
    # Only a server leaves such a doubt, and the state keeps it.
    state.write_text(state.read_text().replace('"is_uncertain":false', '"is_uncertain":true'))
    listed = koblitz.coins(index, wallet, state=state)
    assert listed.to_pylist() == [coin | {"uncertain": coin is spent} for coin in before]
    assert json.loads(listed.schema.metadata[b"koblitz"])["balance"] == BALANCE


def test_a_watch_warns_of_its_notes(wallet: koblitz.Wallet, index: Path, tmp_path: Path) -> None:
    with pytest.warns(koblitz.ScanWarning, match="were skipped"):
        list(koblitz.watch(index, wallet, state=tmp_path / "state", quick=True, to_height=114))


def test_a_watch_names_wallets_and_ends_with_its_error(
    wallet: koblitz.Wallet, index: Path, tmp_path: Path
) -> None:
    copy = shutil.copytree(index, tmp_path / "index")
    events = koblitz.watch(copy, [wallet], state=tmp_path / "state")
    assert next(events)["wallet"] == wallet.name
    (copy / "manifest.json").write_text("{}")
    with pytest.raises(koblitz.Error, match="manifest"):
        list(events)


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


@pytest.mark.filterwarnings("ignore::koblitz.ScanWarning")
def test_a_sweep_keeps_to_its_limits(wallet: koblitz.Wallet, index: Path) -> None:
    def sweep(**options: Any) -> koblitz.Sweep:
        return koblitz.sweep(ADDRESS, index, wallet, fee_rate=2, **options)

    with pytest.warns(koblitz.ScanWarning, match="unconfirmed spends are not seen"):
        part = sweep(max_coins=5)
    assert (len(part.inputs), len(part.left_out)) == (5, 31)
    # One of the coins up to there is spent in block 107.
    early = [h for h in koblitz.coins(index, wallet)["height"].to_pylist() if h <= 106]
    assert len(sweep(to_height=106).inputs) == len(early)
    refused: list[tuple[dict[str, Any], str]] = [
        ({"max_fee": 100}, "max_fee="),
        ({"coins": []}, "no unspent coin"),
        ({"sign": PHRASE, "account": 3}, "account 3 of the master key 73c5da0a"),
        ({"sign": PHRASE, "passphrase": "word"}, "master key (?!73c5da0a)"),
    ]
    for options, message in refused:
        with pytest.raises(koblitz.Error, match=message):
            sweep(**options)
    with pytest.raises(TypeError, match="go with sign"):
        sweep(passphrase="word")
