"""Which hosts take which file, and our declarations of the C API."""

import re
from pathlib import Path

import duckdb
import pytest
from harness import ROOT, TARGET, column, connect, extension, needs_1_4_4, value


def test_only_duckdb_1_4_4_takes_ufsecp() -> None:
    if duckdb.__version__ == "1.4.4":
        assert value(connect("ufsecp"), "SELECT ufsecp_backend()")
    else:
        with pytest.raises(duckdb.Error, match="1.4.4"):
            connect("ufsecp")


@needs_1_4_4
def test_both_load_again_and_again_in_one_process(tmp_path: Path) -> None:
    path = tmp_path / "frigate.duckdb"
    duckdb.connect(path).close()
    for _ in range(3):
        with connect("ufsecp", "koblitz", "ufsecp", path=path) as db:
            assert value(db, "SELECT ufsecp_progress(int_to_big_endian(1))") == -1


def test_loading_adds_exactly_the_documented_functions() -> None:
    db = connect()
    listing = "SELECT function_name FROM duckdb_functions()"
    before = set(column(db, listing))
    db.execute(f"LOAD '{extension('koblitz')}'")
    manual = (ROOT / "docs/duckdb.md").read_text()
    documented = set(re.findall(r"^\| `(?!ufsecp|cudasp)(\w+)\(", manual, re.MULTILINE))
    assert set(column(db, listing)) - before == documented


def test_each_slot_is_the_one_in_the_header() -> None:
    include = TARGET / "duckdb/build/headers-1.4.4/duckdb/src/include"
    header = (include / "duckdb_extension.h").read_text().split("} duckdb_ext_api_v1;")[0]
    member = re.compile(r"(\w+ \*?)\(\*duckdb_(\w+)\)\s*\(([^;]*)\);")
    slots = member.findall(header)
    stable = member.findall(header.split("#ifdef DUCKDB_EXTENSION_API_VERSION_UNSTABLE")[0])

    source = (ROOT / "bindings/duckdb/src/ffi/api.rs").read_text()
    assert f"STABLE_SLOTS: usize = {len(stable)};" in source
    assert f"ALL_SLOTS: usize = {len(slots)};" in source
    ours = re.findall(r"^ +(\d+) (\w+)\((.*)\)( -> .*)?;$", source, re.MULTILINE)
    assert len(ours) > 60
    for slot, name, arguments, result in ours:
        c_result, c_name, c_arguments = slots[int(slot)]
        assert (name, arguments.count(":")) == (c_name, len(re.findall("[^,]+", c_arguments)))
        assert (result == "") == (c_result == "void "), name
