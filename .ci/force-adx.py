#!/usr/bin/env python3
"""Copies a program so that it must use the MULX/ADX kernels: `force-adx.py BINARY COPY`.

Valgrind runs these instructions, but hides them from CPUID. In the copy the cached feature check
says yes, and the fallbacks are illegal instructions, so a run that ends has used the kernels.
"""

import re
import shutil
import subprocess
import sys

UD2 = b"\x0f\x0b"
PATCHES = {
    "koblitz::backend::adx::CONFIRMED": b"\x01",
    "koblitz::backend::adx::without_adx::call": UD2,
}


def main(binary: str, copy: str) -> None:
    symbols = subprocess.check_output(["nm", "--demangle", binary], text=True)
    headers = subprocess.check_output(["readelf", "--wide", "--segments", binary], text=True)
    loads = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", headers)
    segments = [[int(number, 16) for number in load] for load in loads]
    shutil.copy(binary, copy)
    with open(copy, "r+b") as out:
        for name, patch in PATCHES.items():
            found = re.findall(rf"^(\w+) \w {name}(?: \(.*\))?$", symbols, re.MULTILINE)
            if not found:
                sys.exit(f"{binary} has no symbol {name}")
            for at in (int(address, 16) for address in found):
                [offset] = [o + at - start for o, start, size in segments if 0 <= at - start < size]
                out.seek(offset)
                out.write(patch)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
