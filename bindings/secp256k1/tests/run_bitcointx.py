"""Runs python-bitcointx's own tests on our library: run_bitcointx.py FOLDER VECTORS

LD_LIBRARY_PATH must name FOLDER too, since one test asks the loader for the library.
"""

import importlib
import re
import shutil
import sys
import unittest
from pathlib import Path

folder, vectors = (Path(path).resolve() for path in sys.argv[1:])
bitcointx = importlib.import_module("bitcointx")
bitcointx.set_custom_secp256k1_path(str(folder / "libsecp256k1.so.2"))

# The package leaves out its tests' data files. Two of them are the BIPs' own.
data = Path(bitcointx.__path__[0], "tests/data")
data.mkdir(exist_ok=True)
head, *rows = (vectors / "bip340/test-vectors.csv").read_text().splitlines()
# It signs only messages of 32 bytes.
rows = [row for row in rows if len(row.split(",")[4]) == 64]
(data / "schnorr-sig-test-vectors.csv").write_text("\n".join([head, *rows]))
shutil.copyfile(
    vectors / "bip341/wallet-test-vectors.json", data / "bip341-wallet-test-vectors.json"
)

result = unittest.TestResult()
unittest.defaultTestLoader.discover("bitcointx.tests").run(result)
no_data = [test for test, error in result.errors if f"No such file or directory: '{data}" in error]
faults = [error for test, error in result.errors + result.failures if test not in no_data]
for test in no_data:
    print(f"lacks its data file: {test}")
assert not faults, "\n".join(faults)
passed = result.testsRun - len(no_data) - len(result.skipped)
assert passed >= 150, passed

loaded = set(re.findall(r"\S*libsecp256k1\S*", Path("/proc/self/maps").read_text()))
assert {Path(path).parent for path in loaded} == {folder}, loaded
print(f"python-bitcointx: {passed} tests passed and {len(result.skipped)} skipped, on", *loaded)
