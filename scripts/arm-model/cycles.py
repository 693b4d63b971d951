#!/usr/bin/env python3
"""Models one ladder round on Arm cores, and prints a table: `cycles.py BINARY`.

BINARY is this folder's program, built for aarch64 Linux; `.ci/run arm-model` does it all. qemu
lists the instructions that the round executes, and llvm-mca 19 runs that list through its model of
each core. It fails if `neon` misses its goal on the Neoverse N1.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

CORES = ["cortex-a55", "neoverse-n1", "apple-m1"]
GOAL_CORE, GOAL = "neoverse-n1", 0.6
ROUNDS = 5
# llvm-mca charges a call 100 cycles, and follows no branch. Each stays in as a plain one.
BRANCH = re.compile(r"(bl?r?|b\.\w+|[ct]bn?z|ret)\b")


def output(*command: str, given: str | None = None) -> str:
    return subprocess.check_output(command, input=given, text=True)


def trace(binary: str, backend: str) -> tuple[int, list[str]]:
    """The back end's lanes, and the instructions that run between the marks."""
    listing = output("llvm-objdump-19", "-d", "--no-show-raw-insn", binary)
    code = {int(at, 16): text for at, text in re.findall(r"^ +(\w+):\s+(.*)", listing, re.M)}
    mark = int(re.findall(r"^(\w+) <mark>:", listing, re.M)[0], 16)
    with tempfile.NamedTemporaryFile() as log:
        options = ["-cpu", "neoverse-n1", "-singlestep", "-d", "exec,nochain", "-D", log.name]
        lanes = int(output("qemu-aarch64", *options, binary, backend))
        steps = re.findall(r"^Trace .*\[\w+/(\w+)/", Path(log.name).read_text(), re.M)
    addresses = [int(step, 16) for step in steps]
    start, end = (i for i, address in enumerate(addresses) if address == mark)
    texts = (code[address] for address in addresses[start:end])
    return lanes, ["b ." if BRANCH.match(t) else re.sub(r"0x\w+ <.*", ".", t) for t in texts]


def simulate(core: str, instructions: list[str]) -> tuple[str, float]:
    """The model that LLVM has for this core, by the names of its units, and a round's cycles."""
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-instruction-info=false"]
    report = output(*command, f"-iterations={ROUNDS}", given="\n".join(instructions))
    prefix = re.findall(r"^\[[\d.]+\] +- (\w+?)Unit", report, re.M)[0]
    model = {"Cy": "Cyclone", "N1": "NeoverseN1"}.get(prefix, prefix)
    return model, int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / ROUNDS


def row(core: str, model: str, portable: float, neon: float) -> str:
    return f"| {core} | {model} | {portable:,.0f} | {neon:,.0f} | {neon / portable:.2f} |"


def main(binary: str) -> str | None:
    (_, portable), (lanes, neon) = trace(binary, "portable"), trace(binary, "neon")
    print("| For each row | LLVM's model | `portable` | `neon` | Ratio |\n|---|---|--:|--:|--:|")
    print(row("Instructions, counted", "", len(portable), len(neon) / lanes))
    ratios = {}
    for core in CORES:
        (model, scalar), (_, vector) = simulate(core, portable), simulate(core, neon)
        print(row(f"Cycles, modelled as `{core}`", model, scalar, vector / lanes))
        ratios[core] = vector / lanes / scalar
    return f"the ratio on {GOAL_CORE} is above {GOAL}" if ratios[GOAL_CORE] > GOAL else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
