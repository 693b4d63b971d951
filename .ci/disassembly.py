#!/usr/bin/env python3
"""Checks the machine code of an x86-64 release binary: `disassembly.py BINARY`.

- Each MULX/ADX kernel is straight-line code whose addresses have no index register.
- Each scheduled kernel is straight-line vector code, with fixed addresses and no masked access.
- No SIMD intrinsic is left as a function, which happens when code loses its target features.
- The code for each vector back end is present.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

# A kernel runs from its first MULX to the end of its reduction.
KERNEL_END = re.compile(r"cmovae rdx,\w+\nadd \w+,rdx\nadc ")
CONTROL = re.compile(r"(notrack |bnd )?(j|call|ret|loop|ud2)")
INDEXED = re.compile(r"\[[^]]*\*")
# All x86-64 code has SSE2, so its intrinsics stay functions only in unoptimised dependencies.
INTRINSIC = re.compile(r"core_arch::x86\w*::(?!sse2::).*::_mm|opaque_[yz]mm")
SCHEDULED = re.compile(r"backend::scheduled::.*::scheduled")
# All that the build script may write. Masks appear only where no operand is in memory.
# Unlike a masked load, `vpblendvb` reads all of its operand.
VECTOR = re.compile(
    r"(\{e?vex\} )?v(movdqa(64)?|p(add|sub|sll|srl|cmpeq|ternlog)q|p(and|or|xor)q?|pmuludq"
    r"|pmadd52[lh]uq|pblendvb) (?!.*\{k.*\[)"
)
BACK_ENDS = {
    "ifma512": re.compile(r"vpmadd52luq zmm"),
    "ifma256 (EVEX)": re.compile(r"vpmadd52luq ymm"),
    "ifma256 (VEX)": re.compile(r"\{vex\} vpmadd52luq ymm"),
    "avx512": re.compile(r"vpmuludq zmm"),
    "avx2": re.compile(r"(vpmuludq|vfmadd\d+pd) ymm"),
}


@dataclass
class Function:
    name: str
    addresses: list[int] = field(default_factory=list)
    code: list[str] = field(default_factory=list)


def parse(listing: str) -> Iterator[Function]:
    for name, body in re.findall(r"^\w+ <(.*)>:\n((?: .*\n)+)", listing, re.MULTILINE):
        function = Function(name)
        for line in body.splitlines():
            address, _, text = line.partition(":")
            function.addresses.append(int(address, 16))
            function.code.append(" ".join(text.split()))
        yield function


def kernels(function: Function) -> Iterator[range]:
    """The kernels' positions. One that never ends takes the rest of the function."""
    start = None
    for i, text in enumerate(function.code):
        if start is None and text.startswith(("mulx", "adcx", "adox")):
            start = i
        elif start is not None and KERNEL_END.match("\n".join(function.code[i - 2 : i + 1])):
            yield range(start, i + 1)
            start = None
    if start is not None:
        yield range(start, len(function.code))


def kernel_faults(function: Function, kernel: range) -> Iterator[str]:
    jumps = (re.match(r"j\w+ ([0-9a-f]+) ", text) for text in function.code)
    targets = {int(jump[1], 16) for jump in jumps if jump}
    for i in kernel:
        address, text = function.addresses[i], function.code[i]
        if CONTROL.match(text) or INDEXED.search(text) or (i > kernel.start and address in targets):
            yield f"{function.name}: a kernel is not straight-line at {address:x}: {text}"


def scheduled_faults(function: Function) -> Iterator[str]:
    """Checks from the first vector instruction to the `vzeroupper` that ends the kernel."""
    start = next((i for i, text in enumerate(function.code) if VECTOR.match(text)), 0)
    for address, text in zip(function.addresses[start:], function.code[start:]):
        if text == "vzeroupper":
            return
        if not VECTOR.match(text) or INDEXED.search(text):
            yield f"{function.name}: unexpected at {address:x}: {text}"
    yield f"{function.name} has no end"


def without_code(
    back_ends: dict[str, re.Pattern[str]], function: Function
) -> dict[str, re.Pattern[str]]:
    return {k: v for k, v in back_ends.items() if not any(map(v.match, function.code))}


def check(listing: str) -> tuple[int, list[str]]:
    """The number of kernels, and what is wrong."""
    count, scheduled, faults = 0, 0, []
    missing, unscheduled = BACK_ENDS, BACK_ENDS
    for function in parse(listing):
        if "::" not in function.name:
            continue  # C code, from other crates.
        if INTRINSIC.search(function.name):
            faults.append(f"{function.name} was not inlined")
        for kernel in kernels(function):
            count += 1
            faults.extend(kernel_faults(function, kernel))
        if SCHEDULED.search(function.name):
            scheduled += 1
            faults.extend(scheduled_faults(function))
            unscheduled = without_code(unscheduled, function)
        missing = without_code(missing, function)
    faults.extend(f"no code for {name}" for name in missing)
    faults.extend(f"no scheduled kernel for {name}" for name in unscheduled)
    if count == 0:
        faults.append("no MULX/ADX kernel")
    return count + scheduled, faults


def planted(listing: str) -> Iterator[tuple[str, str]]:
    """The listing with one fault each."""
    for fault in ("jb 0 <away>", "adox rax,QWORD PTR [rsi+rax*8]"):
        # In every kernel, since the first ones may be the TLS library's, which are not checked.
        yield fault, re.sub(r"\tadox .*", f"\t{fault}", listing)
    for fault in ("jb 0 <away>", "vpaddq zmm0{k1},zmm0,ZMMWORD PTR [rdx]"):
        yield fault, re.sub(r"\tvpternlogq .*", f"\t{fault}", listing)
    yield "an intrinsic", listing + "\n0 <core::core_arch::x86::avx2::_mm256_add_epi64>:\n 0: ret\n"


def main(binary: str) -> int:
    command = ["objdump", "-dC", "-Mintel", "--no-show-raw-insn", binary]
    listing = subprocess.check_output(command, text=True)
    count, faults = check(listing)
    if not faults:
        faults = [f"missed a planted {name}" for name, bad in planted(listing) if not check(bad)[1]]
    print(*faults[:40], f"{count} kernels, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
