#!/usr/bin/env python3
"""Assembles the built-in PTX, fails on a register spill, and prints the kernels' costs as Markdown.

Usage: cuda-report.py KOBLITZ_GPU_CHECK PTX. It needs ptxas, cuobjdump and the NVRTC that made the
PTX, but no GPU. The machine code is left beside the PTX.
"""

import ctypes
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ARCHITECTURES = (80, 90, 120)
KERNELS = ("scan_multiply", "scan_output", "scan_match", "verify_multiply", "multiply_generator")
OPERATIONS = {"multiplication": "fe_mul(a, b)", "squaring": "fe_square(a)"}
# Two chains of an operation differ by this many, which cancels the loads and stores.
EXTRA = 8


def run(*command: str | Path) -> str:
    """Returns what the command prints."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stdout}")
    return done.stdout


def assemble(ptx: str, stem: Path, architecture: int) -> str:
    """Writes the PTX and its machine code, and returns the report of ptxas."""
    source, cubin = stem.with_suffix(".ptx"), stem.with_suffix(".cubin")
    source.write_text(ptx)
    return run("ptxas", "-v", "-arch", f"sm_{architecture}", source, "-o", cubin)


def registers(report: str) -> dict[str, int]:
    """Returns each kernel's registers. No function may spill."""
    counts = {}
    for part in report.split("Compiling entry function '")[1:]:
        name = part.split("'")[0]
        spills = re.findall(r"(\d+) bytes spill", part)
        if set(spills) != {"0"}:
            sys.exit(f"{name} spills registers:\n{part}")
        counts[name] = int(re.findall(r"Used (\d+) registers", part)[0])
    return counts


def chains(source: str) -> str:
    """Returns PTX for a short and a long chain of each field operation."""
    source = source[: source.index('#line 1 "scalar.h"')]
    for name, call in OPERATIONS.items():
        for length in (1, 1 + EXTRA):
            source += f"""typedef probe_args {name}_{length}_args;
            KERNEL({name}_{length}) {{
                U256 *items = (U256 *)memory + 2 * THREAD_INDEX, a = items[0], b = items[1];
                {f"a = {call};" * length}
                items[0] = a;
            }}"""
    nvrtc, program, size = ctypes.CDLL("libnvrtc.so"), ctypes.c_void_p(), ctypes.c_size_t()
    option = ctypes.c_char_p(b"--gpu-architecture=compute_70")
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, 1, ctypes.byref(option)):
        sys.exit("the chains of field operations did not compile")
    nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetPTX(program, text)
    return text.value.decode()


def instructions(cubin: Path, kernel: str) -> tuple[int, int]:
    """Counts a kernel's instructions, and the wide multiplications among them."""
    listing = run("cuobjdump", "-sass", "-fun", kernel, cubin)
    names = re.findall(r"^\s+/\*[0-9a-f]+\*/\s+(?:@\S+ )?([A-Z][\w.]*)", listing, re.MULTILINE)
    return len(names) - names.count("NOP"), sum(name.startswith("IMAD.WIDE") for name in names)


def column(kernels: str, operations: str, folder: Path, architecture: int) -> dict[str, str]:
    """Returns one architecture's cells, by the titles of their rows."""
    stem = folder / f"sm_{architecture}"
    counts = registers(assemble(kernels, stem, architecture))
    cells = {f"Registers of `{kernel}`": str(counts[kernel]) for kernel in KERNELS}
    stem = folder / f"chains_{architecture}"
    assemble(operations, stem, architecture)
    for name in OPERATIONS:
        short, long = (
            instructions(stem.with_suffix(".cubin"), f"{name}_{n}") for n in (1, 1 + EXTRA)
        )
        total, wide = (round((b - a) / EXTRA) for a, b in zip(short, long))
        cells[f"Instructions in a field {name} (`IMAD.WIDE`)"] = f"{total} ({wide})"
    return cells


def main() -> None:
    """Prints the table."""
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    ptx = Path(sys.argv[2])
    operations = chains(run(sys.argv[1], "source", "cuda"))
    measure = partial(column, ptx.read_text(), operations, ptx.parent)
    with ThreadPoolExecutor() as pool:
        columns = list(pool.map(measure, ARCHITECTURES))
    print("| | " + " | ".join(f"sm_{a}" for a in ARCHITECTURES) + " |")
    print("|---|" + "---:|" * len(ARCHITECTURES))
    for title in columns[0]:
        print(f"| {title} | " + " | ".join(cells[title] for cells in columns) + " |")


if __name__ == "__main__":
    main()
