#!/usr/bin/env python3
"""Builds koblitz.duckdb_extension and ufsecp.duckdb_extension in target/duckdb."""

import argparse
import hashlib
import json
import os
import platform
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGE = "koblitz-duckdb"
STABLE_API = "v1.2.0"

# ufsecp depends on the layouts in this version's headers, which the crate libduckdb-sys carries.
DUCKDB = "1.4.4"
SOURCE_SHA256 = "9e616339712430f7833b8b91c1baf6535f2609199ab59b6c9668160c0b5afa6a"

SYSTEMS = {"Linux": "linux", "Darwin": "osx"}
MACHINES = {"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


def run(*command: str | Path) -> str:
    """Returns the command's output, or exits if it fails."""
    try:
        return subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True, cwd=HERE
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


def duckdb_platform() -> str:
    system, machine = platform.system(), platform.machine()
    if system not in SYSTEMS or machine not in MACHINES:
        sys.exit(f"error: the extensions cannot be built on {system} {machine}")
    return f"{SYSTEMS[system]}_{MACHINES[machine]}"


def build_libraries() -> tuple[Path, Path]:
    """Returns the shared library and the static one."""
    options = "--release --locked --crate-type cdylib,staticlib"
    formatting = "--message-format=json-render-diagnostics"
    lines = run("cargo", "rustc", "-p", PACKAGE, *options.split(), formatting).splitlines()
    artifact = [item for item in map(json.loads, lines) if "filenames" in item][-1]
    files = {Path(name).suffix: Path(name) for name in artifact["filenames"]}
    return files.get(".so") or files[".dylib"], files[".a"]


def unpack_headers(folder: Path) -> Path:
    """Returns the folder of DuckDB's sources, with the headers alone in it."""
    source, done = folder / "duckdb", folder / "done"
    if done.exists():
        return source
    run("cargo", "info", "--quiet", "--registry", "crates-io", f"libduckdb-sys@{DUCKDB}")
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    for archive in home.glob(f"registry/src/*/libduckdb-sys-{DUCKDB}/duckdb.tar.gz"):
        if hashlib.sha256(archive.read_bytes()).hexdigest() == SOURCE_SHA256:
            with tarfile.open(archive) as tar:
                for member in tar:
                    if member.name.endswith((".h", ".hpp")) and (file := tar.extractfile(member)):
                        (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                        (folder / member.name).write_bytes(file.read())
            done.touch()
            return source
    sys.exit(f"error: found no intact copy of libduckdb-sys {DUCKDB} in {home}")


def link_ufsecp(static: Path, folder: Path) -> Path:
    source = unpack_headers(folder / f"headers-{DUCKDB}")
    includes = [source / "src/include", *source.glob("third_party/*/include")]
    includes.append(source / "third_party/concurrentqueue")
    # Both linkers fail on an undefined symbol, which proves that we need none of DuckDB's.
    if platform.system() == "Darwin":
        linking = ["-Wl,-dead_strip,-x,-exported_symbol,_ufsecp_init_c_api"]
    else:
        exports = folder / "ufsecp.map"
        exports.write_text("{ global: ufsecp_init_c_api; local: *; };\n")
        linking = [f"-Wl,-z,defs,--gc-sections,--strip-debug,--version-script={exports}"]
        linking += ["-pthread", "-ldl"]
    library = folder / "ufsecp.so"
    run(
        *shlex.split(os.environ.get("CXX", "c++")),
        *"-std=c++14 -O2 -DNDEBUG -Wall -fPIC -shared".split(),
        *"-fno-access-control -fno-strict-aliasing".split(),
        *(f"-isystem{path}" for path in includes),
        HERE / "src/ffi/table_argument.cpp",
        static,
        *linking,
        "-o",
        library,
    )
    return library


def write_extension(path: Path, library: Path, abi: str, needs: str, version: str) -> None:
    """Appends the footer that DuckDB reads before it loads a file, with an empty signature."""
    fields = ["", "", "", abi, f"v{version}", needs, duckdb_platform(), "4"]
    footer = b"\x00\x93\x04\x10duckdb_signature\x80\x04"
    footer += b"".join(field.encode().ljust(32, b"\0") for field in fields) + bytes(256)
    # Writing in place would crash a process that has the old file loaded.
    draft = path.with_suffix(".draft")
    draft.write_bytes(library.read_bytes() + footer)
    draft.replace(path)
    print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--no-ufsecp", action="store_true", help="skip the file that needs a C++ compiler"
    )
    arguments = parser.parse_args()
    duckdb_platform()

    metadata = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1"))
    version = next(item["version"] for item in metadata["packages"] if item["name"] == PACKAGE)
    out = Path(metadata["target_directory"]) / "duckdb"
    (out / "build").mkdir(parents=True, exist_ok=True)

    shared, static = build_libraries()
    write_extension(out / "koblitz.duckdb_extension", shared, "C_STRUCT", STABLE_API, version)
    if not arguments.no_ufsecp:
        library = link_ufsecp(static, out / "build")
        path = out / "ufsecp.duckdb_extension"
        write_extension(path, library, "C_STRUCT_UNSTABLE", f"v{DUCKDB}", version)


if __name__ == "__main__":
    main()
