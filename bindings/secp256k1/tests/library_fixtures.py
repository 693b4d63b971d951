"""The tests need three libraries, which `.ci/run drop-in` provides. Without them they are skipped."""

import os
from pathlib import Path

import pytest
from two_libraries import Library, Pair


def folder(variable: str) -> Path:
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def installed() -> Path:
    """Our library's folder."""
    return folder("KOBLITZ_DROP_IN_PREFIX") / "lib/koblitz-secp256k1"


@pytest.fixture(scope="session")
def upstream() -> Path:
    """The source of libsecp256k1 0.8.0, with `libsecp256k1.so` built in it."""
    return folder("KOBLITZ_LIBSECP256K1")


@pytest.fixture(scope="session")
def old_library() -> Path:
    """Debian's libsecp256k1 0.2.0."""
    return folder("KOBLITZ_OLD_LIBSECP256K1")


@pytest.fixture(scope="session")
def pair(installed: Path, upstream: Path) -> Pair:
    ours, real = (Library(str(path / "libsecp256k1.so")) for path in (installed, upstream))
    assert not hasattr(real.dll, "secp256k1_koblitz_backend")
    return Pair(ours, real, int(os.environ.get("KOBLITZ_TEST_SEED", "1")))
