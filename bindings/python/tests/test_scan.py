import csv
import json
import pickle
import re
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]
import pytest
from conftest import DESCRIPTOR, REGTEST, ROOT, SCAN_WIF, cells, command

import koblitz
from koblitz import Wallet


@pytest.fixture
def rows(index: Path) -> Any:
    return pq.read_table(index / "rows")


def replace(table: Any, name: str, column: Any) -> Any:
    return table.set_column(table.schema.get_field_index(name), name, column)


def test_paths_give_the_command_lines_rows(wallet: Wallet, index: Path) -> None:
    for source in (REGTEST / "blocks", REGTEST / "tweaks.csv", str(index)):
        printed = command("scan", "--wallet", wallet.name, source, "--format", "csv").splitlines()
        found = koblitz.scan(source, wallet)
        assert found.column_names == printed[0].split(",")
        assert cells(found) == list(csv.DictReader(printed))
    covered = json.loads(found.schema.metadata[b"koblitz"])
    assert (found.num_rows, covered["heights"], covered["network"]) == (37, [0, 114], "regtest")


def test_a_result_says_what_limits_it(wallet: Wallet, index: Path, tmp_path: Path) -> None:
    for source, is_whole in (index, True), (REGTEST / "tweaks.csv", False):
        covered = json.loads(koblitz.scan(source, wallet).schema.metadata[b"koblitz"])
        assert covered["whole_blocks"] == is_whole
    command("index", "--into", tmp_path / "late", "--from=105", REGTEST / "blocks")
    with pytest.warns(koblitz.ScanWarning, match="105"):
        koblitz.scan(tmp_path / "late", wallet)


def test_spent_outputs_and_labels_are_passed_on() -> None:
    cases = ROOT / "crates/koblitz-cli/tests/cases"
    wallet = Wallet.from_file(REGTEST / "wallet.json", labels=[5])
    assert wallet.labels == [0, 1, 5, 1001337]
    spent = cases / "repeated-key.spent.hex"
    assert len(koblitz.scan(cases / "repeated-key.txs.hex", wallet, spent=spent)) == 2


def test_a_list_names_its_wallets_and_labels_count(wallet: Wallet, index: Path) -> None:
    bare = Wallet.from_descriptor(DESCRIPTOR, "bare")
    full = Wallet.from_descriptor(DESCRIPTOR + "?ml=1", "full", labels=[1001337])
    names = koblitz.scan(index, [bare, full])["wallet"].to_pylist()
    assert 0 < names.count("bare") < names.count("full") == 37
    assert koblitz.scan(index, [wallet], to_height=5).column_names[-1] == "wallet"
    nameless = [Wallet.from_descriptor(DESCRIPTOR), bare, Wallet.from_descriptor(DESCRIPTOR)]
    names = koblitz.scan(index, nameless)["wallet"].unique().to_pylist()
    assert names == ["wallet#0", "bare", "wallet#2"]


@pytest.mark.parametrize("binary", [None, pa.binary(), pa.large_binary(), pa.binary_view()])
@pytest.mark.parametrize("list_of", [pa.list_, pa.large_list])
def test_arrow_layouts(rows: Any, wallet: Wallet, index: Path, binary: Any, list_of: Any) -> None:
    types = {"height": pa.uint16(), "outputs": list_of(pa.int64())}
    if binary:
        types |= {"txid": binary, "tweak_key": binary, "output_keys": list_of(binary)}
    for name, to in types.items():
        rows = replace(rows, name, pa.array(rows[name].to_pylist(), to))
    expected = koblitz.scan(index, wallet)
    # Slices start in the middle of their buffers.
    pieces = pa.concat_tables(rows.slice(start, 7) for start in range(0, len(rows), 7))
    for source in (rows, pieces, pieces.to_reader(), rows.combine_chunks().to_batches()[0]):
        assert koblitz.scan(source, wallet).equals(expected)


def test_arrow_ranges_nulls_and_compressed_tweaks(rows: Any, wallet: Wallet, index: Path) -> None:
    raw = rows["tweak_key"].to_pylist()
    rows = replace(rows, "tweak_key", pa.array(bytes([2 | t[32] & 1]) + t[31::-1] for t in raw))
    part = koblitz.scan(rows, wallet, from_height=104, to_height=111)
    assert 0 < len(part) < 37
    assert part.equals(koblitz.scan(index, wallet, from_height=104, to_height=111))

    heights = [None if height == 103 else height for height in rows["height"].to_pylist()]
    rows = replace(rows, "height", pa.array(heights)).slice(1)
    expected = [None if h == 103 else h for h in koblitz.scan(index, wallet)["height"].to_pylist()]
    assert koblitz.scan(rows, wallet)["height"].to_pylist() == expected
    with pytest.raises(koblitz.Error, match="row 0: from_height and to_height need heights"):
        koblitz.scan(rows, wallet, from_height=104)
    assert koblitz.scan(rows.slice(0, 0), wallet).num_rows == 0


def test_a_dictionary_is_read_and_a_null_list_is_empty(rows: Any, wallet: Wallet) -> None:
    coded = replace(rows, "txid", rows["txid"].cast(pa.binary()).dictionary_encode())
    assert koblitz.scan(coded, wallet).equals(koblitz.scan(rows, wallet))

    # Arrow lets a null list keep its elements.
    lists = rows["outputs"].combine_chunks()
    mask = pa.array([True] * len(rows))
    hidden = pa.ListArray.from_arrays(lists.offsets, lists.values, mask=mask)
    with pytest.warns(koblitz.ScanWarning, match="only output prefixes"):
        found = koblitz.scan(
            rows.select(["txid", "tweak_key"]).append_column("outputs", hidden), wallet
        )
    assert len(found) == 0


def test_a_row_for_each_output(rows: Any, wallet: Wallet) -> None:
    lists = ("outputs", "output_keys", "output_indexes", "output_values")
    parts = [
        row | {name: [row[name][at]] for name in lists}
        for row in rows.to_pylist()
        for at in range(len(row["outputs"]))
    ]
    split = pa.Table.from_pylist(parts, rows.schema)
    for batch_rows in 1, 3, len(split):
        assert koblitz.scan(split.to_reader(batch_rows), wallet).equals(koblitz.scan(rows, wallet))
    by_vout = sorted(parts, key=lambda row: row["output_indexes"])
    with pytest.raises(koblitz.Error, match="sort the table by height and then by txid"):
        koblitz.scan(pa.Table.from_pylist(by_vout, rows.schema), wallet)


def test_a_damaged_array_is_refused(rows: Any, wallet: Wallet) -> None:
    offsets = pa.array([0, 1 << 20, 64], pa.int32()).buffers()[1]
    txids = pa.Array.from_buffers(pa.binary(), 2, [None, offsets, pa.py_buffer(bytes(64))])
    with pytest.raises(koblitz.Error, match="`txid`: the array is damaged"):
        koblitz.scan(replace(rows.slice(0, 2), "txid", txids), wallet)


def test_back_ends_have_the_command_lines_names(wallet: Wallet, index: Path) -> None:
    for backend in "auto", "cpu", "portable":
        assert koblitz.scan(index, wallet, backend=backend).num_rows == 37
    with pytest.raises(koblitz.Error, match="one of auto, cpu, gpu"):
        koblitz.scan(index, wallet, backend="abacus")


def test_prefixes_give_candidates_and_a_warning(rows: Any, wallet: Wallet) -> None:
    with pytest.warns(koblitz.ScanWarning, match="33 rows had only output prefixes"):
        found = koblitz.scan(rows.select(["txid", "tweak_key", "outputs"]), wallet)
    assert found["txid"].to_pylist() == koblitz.scan(rows, wallet)["txid"].unique().to_pylist()
    assert found["output_key"].null_count == 31


def test_arrow_data_is_not_copied(wallet: Wallet, long_index: Path) -> None:
    rows = pq.read_table(long_index / "rows").slice(0, 20_000)
    default = pa.default_memory_pool()
    before = default.total_bytes_allocated()
    assert len(koblitz.scan(rows, wallet)) == 20
    assert default.total_bytes_allocated() - before < rows["height"].nbytes


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("tweak_key", bytes(64), "row 20: the tweak is not a point on the curve"),
        ("tweak_key", bytes(63), "`tweak_key`: row 20: expected 33 or 64 bytes, found 63"),
        ("tweak_key", None, "`tweak_key`: row 20: the value is null"),
        ("txid", b"", "`txid`: row 20: expected 32 bytes, found 0"),
        ("height", -1, "`height`: row 20: -1 is out of range"),
        ("outputs", None, "row 20: `outputs` and `output_keys` disagree"),
    ],
)
def test_a_bad_row_is_named(rows: Any, wallet: Wallet, name: str, value: Any, message: str) -> None:
    values = rows[name].to_pylist()
    values[20] = value
    with pytest.raises(koblitz.Error, match=message):
        koblitz.scan(replace(rows, name, pa.array(values)).to_reader(8), wallet, from_height=104)


def test_bad_arguments(rows: Any, wallet: Wallet, index: Path) -> None:
    narrow = pa.array([[1]] * len(rows), pa.list_(pa.int32()))
    cases: list[tuple[Any, Any, dict[str, Any], type[Exception], str]] = [
        (rows.drop_columns("outputs"), wallet, {}, koblitz.Error, "no column `outputs`"),
        (replace(rows, "outputs", narrow), wallet, {}, koblitz.Error, "expected list<int64>"),
        (replace(rows, "txid", rows["height"]), wallet, {}, koblitz.Error, "expected binary"),
        (rows.append_column("TXID", rows["txid"]), wallet, {}, koblitz.Error, "two columns"),
        (rows, [], {}, koblitz.Error, "no wallet"),
        (rows, wallet, {"cookie": "file"}, TypeError, "do not go with Arrow data"),
        (rows, "wallet.json", {}, TypeError, "Wallet.from_file"),
        ([1], wallet, {}, TypeError, "a path or Arrow data"),
        (index / "absent", wallet, {}, FileNotFoundError, "absent"),
        (index, wallet, {"to_height": 115}, koblitz.Error, "heights 0 to 114.*from_height"),
        (index, wallet, {"threads": 0}, koblitz.Error, "from 1 to 1024"),
        (index, wallet, {"threads": -1}, koblitz.Error, "from 1 to 1024"),
        (index, wallet, {"from_height": -1}, koblitz.Error, "a height must be from 0"),
        (index, wallet, {"backend": "fast"}, koblitz.Error, "portable"),
    ]
    for source, wallets, options, kind, message in cases:
        with pytest.raises(kind, match=message):
            koblitz.scan(source, wallets, **options)


def test_a_broken_stream_is_no_result(rows: Any, wallet: Wallet) -> None:
    def batches() -> Iterator[Any]:
        yield from rows.to_batches()
        raise ConnectionError("halfway")

    with pytest.raises(ConnectionError, match="halfway"):
        koblitz.scan(pa.RecordBatchReader.from_batches(rows.schema, batches()), wallet)


@pytest.mark.parametrize("as_arrow", [False, True])
def test_ctrl_c_stops_a_scan_that_lets_threads_run(
    wallet: Wallet, long_index: Path, as_arrow: bool
) -> None:
    # Hours of work. The timer's thread needs the GIL to send the signal.
    source = pq.read_table(long_index / "rows") if as_arrow else long_index
    threads = Path("/proc/self/task")
    before = set(threads.iterdir())
    # A shell starts background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        koblitz.scan(source, [wallet] * 20_000, threads=1)
    for _ in range(1200):
        if set(threads.iterdir()) <= before:
            return
        threading.Event().wait(0.1)
    pytest.fail("the scan went on in the background")


def test_wallets_keep_their_secrets(wallet: Wallet) -> None:
    secrets = json.loads((REGTEST / "wallet.json").read_text())
    pickled = pickle.dumps(wallet)
    assert secrets["spend_priv_key"].encode() not in pickled
    assert repr(wallet) == f'<koblitz.Wallet "{wallet.name}">'
    copy = pickle.loads(pickled)
    assert (copy.name, copy.labels) == (wallet.name, [0, 1, 1001337])
    assert copy.address() == secrets["address"]
    young = pickle.loads(pickle.dumps(Wallet.from_descriptor(DESCRIPTOR + "?bh=111")))
    assert young.birth_height == 111
    assert young.address(network="mainnet").startswith("sp1")

    for load, text in (Wallet.from_descriptor, DESCRIPTOR[:-9]), (Wallet.from_file, DESCRIPTOR):
        with pytest.raises((koblitz.Error, OSError)) as raised:
            load(text)
        assert SCAN_WIF[:12] not in str(raised.value)
    with pytest.raises(koblitz.Error, match="does not scan for label 2"):
        wallet.address(2)
    for labels in range(sys.maxsize), [0] * (2**20 + 1) + [7]:
        with pytest.raises(koblitz.Error, match="at most"):
            Wallet.from_descriptor(DESCRIPTOR, labels=labels)
    with pytest.raises(koblitz.Error, match="a label must be from 0"):
        wallet.address(-1)


def test_the_manuals_samples(index: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (index.parent / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(index.parent)
    samples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(samples) == 4
    exec("".join(samples), {})
