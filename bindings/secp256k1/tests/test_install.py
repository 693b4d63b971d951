"""The installed headers, pkg-config file and sonames, as C programs meet them."""

import os
import re
import subprocess
from pathlib import Path

import pytest

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def output(installed: Path, *command: str | Path) -> str:
    """Runs a command with our library switched on."""
    switch = {"PKG_CONFIG_PATH": str(installed / "pkgconfig"), "LD_LIBRARY_PATH": str(installed)}
    return subprocess.check_output(command, env=os.environ | switch, text=True)


def flags(installed: Path) -> list[str]:
    return output(installed, "pkg-config", "--cflags", "--libs", "libsecp256k1").split()


def headers(installed: Path) -> list[Path]:
    return sorted((installed.parents[1] / "include/koblitz-secp256k1").glob("*.h"))


@pytest.mark.parametrize("language", [["cc", "-xc", "-std=c89"], ["c++", "-xc++"]])
def test_each_header_stands_alone(installed: Path, language: list[str]) -> None:
    assert len(headers(installed)) == 10
    output(installed, *language, *STRICT, "-fsyntax-only", *headers(installed))


def test_declarations_match_the_real_ones(installed: Path, upstream: Path, tmp_path: Path) -> None:
    """The compiler refuses a second declaration of another type."""
    real = sorted((upstream / "include").glob("*.h"))
    includes = "".join(f"#include <{path.name}>\n" for path in real)
    ours = "".join(path.read_text() for path in headers(installed) if "koblitz" not in path.name)
    declarations = re.findall(r"(?m)^(?:SECP256K1_API|typedef [^{;]*\(\*)[^;]*;", ours)
    assert len(declarations) > 100
    source = tmp_path / "both.c"
    scratch = "typedef struct scratch secp256k1_scratch_space;\n"
    source.write_text(includes + scratch + "\n".join(declarations))
    output(installed, "cc", "-fsyntax-only", *STRICT, f"-I{upstream}/include", source)

    text = re.sub(r"(?s)/\*.*?\*/", "", "".join(path.read_text() for path in real))
    values = re.findall(r"#define (SECP256K1_\w+) +[(0-9]", text)
    for body, name in re.findall(r"typedef struct \w* ?\{([^}]*)\} (\w+);", text):
        values += [f"sizeof({name})", f"_Alignof({name})"]
        values += [
            f"offsetof({name}, {field})" for field in re.findall(r"(\w+)(?:\[\d+\])?;", body)
        ]
    assert len(values) > 70
    lines = "".join(f'printf("{value} %ld\\n", (long)({value}));\n' for value in values)
    source.write_text(f"{includes}#include <stdio.h>\nint main(void) {{\n{lines}}}")
    printed = []
    for search in [flags(installed), [f"-I{upstream}/include"]]:
        output(installed, "cc", source, "-o", tmp_path / "values", *search)
        printed.append(output(installed, tmp_path / "values"))
    assert printed[0] == printed[1]


def test_the_real_examples_run(installed: Path, upstream: Path, tmp_path: Path) -> None:
    examples = sorted((upstream / "examples").glob("*.c"))
    assert len(examples) >= 6
    for example in examples:
        output(installed, "cc", example, "-o", tmp_path / "example", *flags(installed))
        assert str(installed) in output(installed, "ldd", tmp_path / "example")
        output(installed, tmp_path / "example")


def test_a_batch_leaves_the_process_alone(installed: Path, tmp_path: Path) -> None:
    source, program = Path(__file__).with_name("footprint.c"), tmp_path / "footprint"
    output(installed, "cc", *STRICT, source, "-o", program, *flags(installed))
    output(installed, program)


@pytest.mark.parametrize("number", [1, 2, 5, 6, 7])
def test_sonames(installed: Path, number: int) -> None:
    name = f"libsecp256k1.so.{number}"
    assert f"Library soname: [{name}]" in output(installed, "readelf", "-d", installed / name)


def test_it_shadows_only_when_asked(installed: Path, old_library: Path, tmp_path: Path) -> None:
    """The program is linked against the system's library."""
    source, program = tmp_path / "old.c", tmp_path / "old"
    source.write_text("void secp256k1_selftest(void); int main(void) { secp256k1_selftest(); }")
    output(installed, "cc", source, old_library, "-o", program)
    assert "koblitz" not in subprocess.check_output(["ldd", program], text=True, env={})
    assert f"{installed}/libsecp256k1.so.1" in output(installed, "ldd", program)
    output(installed, program)
