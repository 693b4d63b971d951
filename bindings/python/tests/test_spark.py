import csv
import os
import subprocess
import sys
from pathlib import Path

from conftest import ROOT, cells

import koblitz


def test_the_example(wallet: koblitz.Wallet, index: Path, tmp_path: Path) -> None:
    settings = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(tmp_path),
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false "
        "--conf spark.driver.host=127.0.0.1 --driver-java-options -XX:TieredStopAtLevel=1 "
        "pyspark-shell",
    }
    example = ROOT / "bindings/python/examples/spark_scan.py"
    arguments = [sys.executable, str(example), str(index), wallet.name]
    printed = subprocess.check_output(arguments, env=os.environ | settings, cwd=tmp_path, text=True)
    expected = koblitz.scan(index, [wallet])
    expected = expected.sort_by([(name, "ascending") for name in ("height", "txid", "vout")])
    assert list(csv.DictReader(printed.splitlines())) == cells(expected) != []
