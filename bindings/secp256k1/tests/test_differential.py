"""Every exported function beside libsecp256k1 0.8.0's. KOBLITZ_TEST_SEED picks other inputs."""

import ctypes as c
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flows
import pytest
from two_libraries import (
    CONTEXT,
    ZEROED_KEY,
    Choice,
    Length,
    Library,
    Memory,
    Pair,
    Parsed,
    Record,
    in_child,
    out,
    run,
    spoilt,
)

ROUNDS = 8
POINTER = c.c_void_p


@pytest.mark.parametrize("flow", flows.FLOWS)
def test_module(pair: Pair, flow: Callable[[Pair], None]) -> None:
    for _ in range(ROUNDS):
        flow(pair)


@pytest.mark.parametrize("count", [2323, 2324])
def test_the_most_outputs_for_one_scan_key(pair: Pair, count: int) -> None:
    address = (flows.public_key(pair), flows.public_key(pair))
    outputs = [CONTEXT, [out(64)] * count, flows.recipients([address] * count), count]
    inputs = [pair.bytes(36), None, 0, [pair.bytes()], 1]
    effects = pair.compare("silentpayments_sender_create_outputs", outputs + inputs)
    assert effects.result == (count == 2323)


def signs(library: Library, context: int) -> tuple[int, bytes]:
    signature = c.create_string_buffer(64)
    result = library.call("ecdsa_sign", context, signature, b"m" * 32, b"k" * 32, None, None)
    return result, signature.raw


@pytest.mark.parametrize("flags", [0, 1, 2, 0x101, 0x102, 0x201, 0x301, 0x401, 0x801])
def test_flags(pair: Pair, flags: int) -> None:
    def create(library: Library) -> Any:
        return signs(library, library.call("context_create", flags, result=POINTER))

    def measure(library: Library) -> Any:
        return 0 < library.call("context_preallocated_size", flags, result=c.c_size_t) <= 256

    def place(library: Library) -> Any:
        room = (c.c_longdouble * 16)()
        library.call("context_preallocated_create", room, flags)
        return signs(library, c.addressof(room))

    for work in [create, measure, place]:
        pair.both(work, may_abort=True)


def test_the_life_of_a_context(pair: Pair) -> None:
    def live(library: Library) -> Any:
        library.log.clear()
        library.call("selftest")
        first, second = (c.c_longdouble * 16)(), (c.c_longdouble * 16)()
        clone = library.call("context_clone", library.context, result=POINTER)
        size = library.call("context_preallocated_size", 1)
        seen = [size == library.call("context_preallocated_clone_size", clone)]
        seen.append(library.call("context_preallocated_clone", clone, None, result=POINTER))
        copy = library.call("context_preallocated_clone", clone, first, result=POINTER)
        made = library.call("context_preallocated_create", second, 1, result=POINTER)
        seen += [copy == c.addressof(first), made == c.addressof(second)]
        library.call("context_set_illegal_callback", clone, library.reporter, 3)
        for context in [clone, copy]:
            for seed in [b"s" * 32, b"t" * 32, None]:
                seen += [library.call("context_randomize", context, seed), signs(library, context)]
            seen.append(library.call("ec_seckey_verify", context, None))
        library.call("context_destroy", clone)
        for context in [made, copy, None]:
            library.call("context_preallocated_destroy", context)
        library.call("context_destroy", None)
        # A destroyed context still has its callbacks.
        return (
            seen,
            signs(library, copy)[0],
            library.call("context_randomize", copy, None),
            library.log,
        )

    assert pair.both(live)[-1].count(("seckey != NULL", 3)) == 1


@pytest.mark.parametrize("variable", ["context_static", "context_no_precomp"])
@pytest.mark.parametrize(
    "name",
    "clone destroy preallocated_clone preallocated_clone_size preallocated_destroy randomize "
    "set_illegal_callback set_error_callback set_sha256_compression".split(),
)
def test_the_static_context_cannot_be_changed(pair: Pair, variable: str, name: str) -> None:
    def change(library: Library) -> None:
        room = c.create_string_buffer(256)
        library.call(f"context_{name}", library.variable(variable), room, None)

    pair.ours.variable(variable)
    assert pair.both(change, may_abort=True).result == -signal.SIGABRT


def test_null_restores_the_default_callback(pair: Pair) -> None:
    def restore(library: Library) -> None:
        library.call("context_set_illegal_callback", library.context, None, None)
        library.call("ec_seckey_verify", library.context, None)

    assert "illegal argument: seckey != NULL" in pair.both(restore, may_abort=True).last_words


def test_sha256_compression(pair: Pair, upstream: Path) -> None:
    right = c.CDLL(str(upstream / "libsecp256k1.so")).compress_for_tests
    right.argtypes = [POINTER, POINTER, c.c_size_t]
    prototype = c.CFUNCTYPE(None, *right.argtypes)
    first_block_only = prototype(lambda state, blocks, _: right(state, blocks, 1))

    def replace(library: Library) -> Any:
        library.log.clear()
        seen = []
        for function in [right, prototype(lambda *_: None), first_block_only, None]:
            library.call("context_set_sha256_compression", library.context, function)
            seen.append((signs(library, library.context), list(library.log)))
        return seen

    assert [len(log) for _, log in pair.both(replace)] == [0, 1, 2, 2]


def test_scratch_spaces_beside_an_old_version(pair: Pair, old_library: Path) -> None:
    def use(library: Library) -> Any:
        library.log.clear()
        space = library.call("scratch_space_create", library.context, 1000, result=POINTER)
        for scratch in [space, None, c.create_string_buffer(64)]:
            library.call("scratch_space_destroy", library.context, scratch)
        return bool(space), library.log

    assert use(pair.ours) == in_child(lambda: use(Library(str(old_library))))


def test_soname_1_allows_what_its_version_did(installed: Path, old_library: Path) -> None:
    def use(path: Path) -> Any:
        library, room = Library(str(path)), (c.c_longdouble * 16)()
        static = library.variable("context_no_precomp")
        seen = [
            library.call("context_randomize", ctx, b"s" * 32) for ctx in (static, library.context)
        ]
        seen.append(0 < library.call("context_preallocated_clone_size", static) <= 256)
        placed = library.call("context_preallocated_clone", static, room, result=POINTER)
        clone = library.call("context_clone", static, result=POINTER)
        seen += [placed == c.addressof(room), library.call("ec_seckey_verify", clone, b"k" * 32)]
        library.call("context_destroy", clone)
        return seen

    for path in [installed / "libsecp256k1.so.1", old_library]:
        assert in_child(lambda: use(path)) == [1] * 5


def signed_items(t: Pair, kind: str) -> list[Any]:
    """The arguments of a valid single call."""
    secret, message = t.bytes(), t.bytes()
    key = flows.public_key(t, secret)
    if kind == "ecdsa_verify":
        return [t.quickly("ecdsa_sign", 64, message, secret, None, None), message, key]
    key = flows.x_only(t, key)
    if kind == "schnorrsig_verify":
        keypair, message = t.quickly("keypair_create", 96, secret), t.bytes(t.rng.randrange(50))
        signature = t.quickly("schnorrsig_sign_custom", 64, message, len(message), keypair, None)
        return [signature.data, Memory(message), Length(len(message)), key]
    output = flows.serialized(t, t.quickly("xonly_pubkey_tweak_add", 64, key, message))
    return [output[1:], Choice([output[0] & 1, ~output[0] & 1, 2, -1]), key, message]


def as_struct(kind: str, items: list[list[Any]]) -> Record:
    """The items as an array of the batch header's struct."""
    fields: list[Any] = []
    for item in items:
        for i, arg in enumerate(item):
            value = arg.values[0] if isinstance(arg, Choice) else arg
            if kind == "xonly_pubkey_tweak_add_check" and i == 1:
                value = value.to_bytes(4, "little", signed=True)
            fields.append(value.data if isinstance(value, Parsed) else value)
    return Record(fields)


BATCHES = {
    "ecdsa_verify": "koblitz_ecdsa_verify_batch",
    "schnorrsig_verify": "koblitz_schnorrsig_verify_batch",
    "xonly_pubkey_tweak_add_check": "koblitz_tweak_add_check_batch",
}


@pytest.mark.parametrize("kind", BATCHES)
def test_batches_agree_with_the_real_single_calls(pair: Pair, kind: str) -> None:
    def check(items: list[list[Any]]) -> None:
        singles = [run(pair.real, kind, [CONTEXT, *item]) for item in items]
        verdicts = bytes(single.result == 1 for single in singles)
        log = [line for single in singles for line in single.log if line != ZEROED_KEY]
        array = [as_struct(kind, items), len(items)]
        batch = run(pair.ours, BATCHES[kind], [CONTEXT, out(len(items)), *array])
        assert (batch.result, batch.after[1], batch.log) == (all(verdicts), verdicts, log)
        assert run(pair.ours, BATCHES[kind], [CONTEXT, None, *array]).result == all(verdicts)
        if kind != "ecdsa_verify":
            arrays = [*array, None, 0] if kind == "schnorrsig_verify" else [None, 0, *array]
            assert run(pair.ours, "koblitz_verify_all", [CONTEXT, *arrays]).result == all(verdicts)

    valid = [signed_items(pair, kind) for _ in range(70)]
    for count in [0, 1, 5, 70]:
        check(valid[:count])
    for field, arg in enumerate(valid[9]):
        for other in spoilt(arg, pair.rng):
            # Only a message is held by a pointer.
            if other is not None or type(arg) is Memory:
                check([*valid[:9], [*valid[9][:field], other, *valid[9][field + 1 :]], *valid[10:]])
    refused = run(pair.ours, BATCHES[kind], [CONTEXT, out(2), None, 2])
    assert (refused.result, refused.after[1], len(refused.log)) == (0, bytes(2), 1)


@pytest.mark.parametrize("kind", BATCHES)
def test_a_forged_key_struct_spoils_no_other_item(pair: Pair, kind: str) -> None:
    items = [signed_items(pair, kind) for _ in range(40)]
    # With a y of zero, the point's doubling divides by zero.
    items[3][3 if kind == "schnorrsig_verify" else 2] = Parsed(pair.bytes() + bytes(32))
    batch = run(pair.ours, BATCHES[kind], [CONTEXT, out(40), as_struct(kind, items), 40])
    assert batch.after[1] == bytes(i != 3 for i in range(40))


def test_batch_parsers_agree_with_the_real_single_calls(pair: Pair) -> None:
    for name, lengths in [("ec_pubkey_parse", [33, 65]), ("xonly_pubkey_parse", [32])]:
        valid = [
            flows.serialized(pair, flows.public_key(pair), max(length, 33))[-length:]
            for length in lengths * 3
        ]
        others = [other for good in valid for other in spoilt(good, pair.rng) if other]
        for inputs in [[], valid, valid + others]:
            singles = [run(pair.real, name, [CONTEXT, out(64), key, len(key)]) for key in inputs]
            count, sizes = len(inputs), b"".join(flows.size(len(key)).data for key in inputs)
            given: list[Any] = [b"".join(inputs)] if lengths == [32] else [inputs, sizes]
            outputs = [CONTEXT, out(count), out(64 * count)]
            batch = run(pair.ours, f"koblitz_{name}_batch", [*outputs, *given, count])
            assert batch.after[1] == bytes(single.result == 1 for single in singles)
            assert batch.after[2] == b"".join(single.after[1] for single in singles)
            assert batch.result == all(batch.after[1])
    for length, wanted in [(0, b"\1\0"), (33, b"\0\0")]:
        arrays = [[b"\2" + valid[0], None], flows.size(33).data + flows.size(length).data, 2]
        batch = run(
            pair.ours, "koblitz_ec_pubkey_parse_batch", [CONTEXT, out(2), out(128), *arrays]
        )
        assert (batch.after[1], batch.after[2][64:]) == (wanted, bytes(64))
        assert len(batch.log) == (length > 0)
    assert pair.ours.call("koblitz_backend", result=c.c_char_p).isalnum()


def exports(library: Path) -> set[str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    return set(listing.split())


def test_everything_is_exported_and_was_called(
    pair: Pair, installed: Path, upstream: Path, old_library: Path
) -> None:
    """This must come last."""
    theirs = exports(upstream / "libsecp256k1.so") | exports(old_library)
    for soname in [1, 2, 5, 6, 7]:
        ours = exports(installed / f"libsecp256k1.so.{soname}")
        assert {name for name in ours if "koblitz" not in name} == theirs - {"compress_for_tests"}
        assert ours == pair.ours.used
    print(f"{len(ours)} symbols, {pair.calls} calls compared")
