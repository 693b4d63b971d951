"""A BlindBit server as a source."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import koblitz


@pytest.fixture
def url(index: Path) -> Iterator[str]:
    binary = os.environ.get("KOBLITZ_BINARY", "koblitz")
    options = [f"--index={index}", "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"]
    with subprocess.Popen([binary, "serve", *options], stderr=subprocess.PIPE, text=True) as server:
        try:
            matches = (re.search(r"grpc://\S+", line) for line in server.stderr or ())
            yield next(match[0] for match in matches if match)
        finally:
            server.terminate()


@pytest.mark.parametrize("job", [koblitz.scan, koblitz.coins])
def test_a_server_gives_what_its_index_does(
    job: Any, url: str, index: Path, wallet: koblitz.Wallet
) -> None:
    def outputs(source: str | Path) -> list[tuple[str, int, int]]:
        return sorted((r["txid"], r["vout"], r["value"]) for r in job(source, wallet).to_pylist())

    with pytest.warns(koblitz.ScanWarning) as notes:
        assert outputs(url) == outputs(index) != []
    assert any("tip is height 114" in str(note.message) for note in notes)
